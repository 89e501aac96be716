// Package examples holds the contract that `sluice demo` serves, with its made-up data.
package examples

import "embed"

// Files holds the folder "orders".
//
//go:embed orders
var Files embed.FS

// Orders is the path of the example contract in Files.
const Orders = "orders/orders.fluid.yaml"
