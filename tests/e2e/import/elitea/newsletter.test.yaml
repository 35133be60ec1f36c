tests:
  - name: a rejected draft is written again for the same request, then edited
    steps:
      - user: bees
      - model: { sees: ["You write {{ plainly }}.", 'Write ["news","tips"] about bees, as {text}.'], answer: First }
      - bot: Post this? First
      - user: reject
      - model: { sees: [about bees], answer: Second }
      - bot: Post this? Second
      - user: edit
      - bot: Send the new draft.
      - user: Mine
      - tool: { name: Mail_Room.post_issue, arguments: { body: Mine, subject: It's about bees, urgent: false }, result: Edition 12 }
      - bot: Edition 12
      - expect: { status: completed }
  - name: a tool's failure becomes its result
    steps:
      - user: bees
      - model: First
      - bot: Post this? First
      - user: approve
      - tool: { error: the list is closed }
      - bot: Not posted.
      - expect: { status: completed }
