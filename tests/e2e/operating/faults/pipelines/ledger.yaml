description: Runs once for each order that is shipped.
triggers:
  - { type: event, name: shipped }
inputs:
  order: integer
entry_point: note
nodes:
  - { name: note, type: terminal }
