tests:
  - name: a draft is sent back twice, then edited and posted
    steps:
      - wait: schedule
      - http: { url: api.github.com/search/issues, body: { items: [{ title: Add dark mode }, { title: Fix the export }] } }
      - model: { sees: [Add dark mode, Fix the export], answer: { draft: First try } }
      - decide: { outcome: revise, comment: Shorter }
      - model: { sees: [First try, Shorter], answer: { draft: Second try } }
      - decide: { outcome: revise, comment: Thank the contributors }
      - model: { sees: [Second try, Shorter, Thank the contributors], answer: { draft: "Dark mode is hear. Thanks, all!" } }
      - task: { title: "Weekly digest, draft 3", form: { draft: "Dark mode is hear. Thanks, all!" } }
      - decide: { outcome: approve, fields: { draft: "Dark mode is here. Thanks, all!" } }
      - bot: { to: "discord:5005", text: "Dark mode is here. Thanks, all!" }
      - expect: { status: completed, replies: ["Dark mode is here. Thanks, all!"] }

  - name: a quiet week bothers nobody
    steps:
      - wait: schedule
      - http: { body: { items: [] } }
      - expect: { status: completed, path: [start, fetch, titles], open_tasks: 0 }

  - name: nothing is posted without an editor
    steps:
      - wait: schedule
      - http: { body: { items: [{ title: Add dark mode }] } }
      - model: { answer: { draft: Dark mode is here. } }
      - wait: 3d
      - expect: { status: rejected, replies: [], open_tasks: 0 }

  - name: the editors are told when a busy week does not fit, and cannot post nothing
    steps:
      - wait: schedule
      - http: { body: { total_count: 31, items: [{ title: Add dark mode }] } }
      - model: { answer: { draft: Dark mode is here. } }
      - task: { instructions: this leaves out 30 }
      - decide: { outcome: approve, fields: { draft: " " }, refused: true }
