package servers

import "net/url"

// ExecIn is Exec in another database of the server.
func (p *Postgres) ExecIn(database, script string) error {
	dsn, err := url.Parse(p.DSN())
	if err != nil {
		return err
	}
	dsn.Path = "/" + database
	_, err = postgresValue(dsn.String(), script)
	return err
}
