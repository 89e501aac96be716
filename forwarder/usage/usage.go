// Package usage says who spent what. It defines the numbers, and works them out
// from the ledger's lines; package clickhouse gives the same from its views.
package usage
