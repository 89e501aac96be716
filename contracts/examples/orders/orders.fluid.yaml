# Orders of two tenants in one file. Each rule below is enforced on every call.
fluidVersion: "0.7.6"
kind: DataProduct
id: demo.orders
name: Orders
description: Made-up orders of two tenants, to show what a contract can govern.
metadata:
  owner:
    team: demo
exposes:
  - exposeId: orders
    title: Orders
    kind: table
    binding:
      platform: local
      format: csv
      location:
        path: orders.csv
        table: orders
    contract:
      schema:
        - {name: order_id, type: INTEGER}
        - {name: tenant_id, type: STRING}
        - {name: ordered_on, type: DATE}
        - {name: country, type: STRING}
        - {name: amount, type: "DECIMAL(10,2)"}
        - {name: email, type: STRING, sensitivity: pii}  # shown as [REDACTED-PII]
        - {name: card, type: STRING}
        - {name: margin, type: "DECIMAL(10,2)"}
    policy:
      agentPolicy:
        deniedUseCases: [training, fine_tuning]
        maxTokensPerRequest: 4000
        maxTokensPerDay: 500000
      rowFilters:  # each caller reads its own tenant's rows
        - {column: tenant_id, equals: "${caller.tenant_id}"}
      authz:
        columnRestrictions:
          - {columns: [card], access: mask, mask: last_four}
          - {columns: [margin], access: deny}  # as if it did not exist
    semantics:
      name: orders
      dimensions:
        - {name: country, type: categorical}
        - {name: month, type: time, expr: ordered_on, typeParams: {timeGranularity: month}}
      measures:
        - {name: total_amount, agg: sum, expr: amount}
        - {name: order_count, agg: count, expr: order_id}
        - {name: customer_count, agg: count_distinct, expr: email}
      metrics:
        - {name: revenue, type: simple, measure: total_amount}
        - {name: customers, type: simple, measure: customer_count}
