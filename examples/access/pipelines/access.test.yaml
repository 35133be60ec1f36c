people:
  customer: [engineers]
  visitor: []
tests:
  - name: access lasts as long as was approved
    steps:
      - command: &ask { name: access, fields: { group: prod-db-read, hours: 8, reason: Ticket 42 } }
      - decide: { outcome: approve, fields: { hours: 2 } }
      - tool: { name: directory.grant, arguments: { user: customer, group: prod-db-read } }
      - bot: You have prod-db-read for 2h.
      - wait: 1h59m
      - expect: { status: waiting }
      - wait: 1m
      - tool: { name: directory.revoke, arguments: { user: customer, group: prod-db-read } }
      - bot: Your access to prod-db-read has ended.
      - expect: { status: completed }

  - name: cancelling gives it back
    steps:
      - command: *ask
      - decide: approve
      - tool: { name: directory.grant }
      - user: /cancel
      - tool: { name: directory.revoke }
      - expect: { status: cancelled }

  - name: a grant whose answer never came is revoked
    steps:
      - command: *ask
      - decide: approve
      - tool: { name: directory.grant, fails: no_answer, times: 3 }
      - tool: { name: directory.revoke }
      - expect: { status: failed, path: [review, mark, grant, clean_up, revoke, revoked] }

  - name: when the directory is down, security revokes it by hand
    steps:
      - command: *ask
      - decide: approve
      - tool: { name: directory.grant }
      - wait: 8h
      - tool: { name: directory.revoke, fails: unreachable, times: 4 }
      - task: { node: revoke_by_hand, priority: urgent }
      - user: /cancel
      - expect: { open_tasks: 1 }
      - decide: removed
      - expect: { status: completed }

  - name: silence grants nothing
    steps:
      - command: *ask
      - wait: 2h
      - bot: Nobody answered
      - expect: { status: rejected, path: [review, unanswered, clean_up], state: { granted: false } }

  - name: an approver sees whose access it is, and cannot leave the hours open
    steps:
      - command: *ask
      - task: { title: (customer) wants prod-db-read for 8h }
      - decide: { outcome: approve, fields: { hours: null }, refused: true }
      - decide: { outcome: approve, fields: { hours: 80 }, refused: true }
      - decide: reject
      - expect: { status: rejected, state: { granted: false } }

  - name: only engineers may ask
    steps:
      - command: { name: access, as: visitor, fields: { group: prod-shell, hours: 1, reason: Curious } }
      - bot: you don't have access
      - expect: { open_tasks: 0 }
