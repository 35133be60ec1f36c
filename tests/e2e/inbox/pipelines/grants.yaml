description: Two lists to tick in one form.
inputs:
  systems: { type: list, label: Systems, default: [], options: [staging, production] }
  rights: { type: list, label: Rights, default: [], options: [read, export] }
  hours: { type: integer, label: Hours, default: 4 }
entry_point: grant
nodes:
  - { name: grant, type: hitl, assignee: billing, title: Grant access, form: [systems, rights, hours], transition: END }
