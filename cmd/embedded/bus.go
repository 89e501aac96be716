package embedded

import "github.com/sluice/sluice/ledger/bus"

// Bus is the connection to the state directory's streams, whichever process holds them.
func (s *Store) Bus() *bus.Bus { return s.bus }
