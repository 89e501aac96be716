// Sluice gives AI agents governed access to data over MCP.
package main

import "github.com/sluice/sluice/cmd"

func main() { cmd.Main() }
