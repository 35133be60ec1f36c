description: Runs once for each slot, however many processes serve.
triggers:
  - { type: schedule, cron: "* * * * *" }
entry_point: note
nodes:
  - { name: note, type: terminal }
