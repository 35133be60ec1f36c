description: Temporary access to a production system.
triggers:
  - type: message
    when: "lower(input) contains 'access'"
inputs:
  systems: { type: list, label: Systems, default: [Database], options: [Database, Logs, Billing] }
  read_only: { type: boolean, label: Read only, default: true }
  ticket: { type: integer, label: Ticket, default: 1497549923779084388 }
  reason: { type: string, label: Reason, multiline: true, default: "Slow checkout\nsince Friday" }
entry_point: grant
nodes:
  - name: grant
    type: hitl
    assignee: leads
    priority: urgent
    title: Production access for four hours
    form: [systems, read_only, ticket, reason]
    transition: END
