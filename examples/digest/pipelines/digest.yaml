description: Every Friday, drafts a digest of the week's merged pull requests, and posts it once an editor approves.
triggers:
  - type: schedule
    cron: "0 9 * * FRI"
    timezone: Europe/Berlin
state:
  repository: { type: string, default: example/kettle }
  channel: { type: string, default: "discord:5005" }
  since: string
  changes: list
  left_out: integer
  feedback: { type: list, default: [] }
inputs:
  draft: { type: string, label: The digest, required: true, multiline: true, max: 1800 }
agents:
  writer:
    system: You write a project's weekly digest for its users, in Markdown. Group related changes, and invent nothing.
nodes:
  - name: start
    type: initial
    script:
      updates:
        since: "formatDate(now() - duration('168h'), '%Y-%m-%dT%H:%M:%SZ')"
    transition: fetch

  - name: fetch
    type: http
    http:
      url: "https://api.github.com/search/issues?per_page=100&q=repo:{{ repository }}+is:pr+merged:>={{ since }}"
      headers: { Authorization: "Bearer {{ secrets.GITHUB_TOKEN }}" }
    retry: { attempts: 6, backoff: 1m }
    transition: titles

  - name: titles
    type: script
    script:
      trigger: "len(result.items) == 0 ? 'quiet_week' : 'done'"
      updates:
        changes: "map(result.items, #.title)"
        left_out: "(result.total_count ?? 0) - len(result.items)"
    transitions: { done: write, quiet_week: END }

  - name: write
    type: prompt
    agent: writer
    instructions: |
      {% if feedback %}Revise the draft so that it meets all of the editors' feedback.
      {% else %}Write this week's digest.{% endif %}
    input: [changes, draft, feedback]
    output: [draft]
    transition: review

  - name: review
    type: hitl
    assignee: editors
    title: "Weekly digest, draft {{ feedback | length + 1 }}"
    instructions: |
      Edit it and approve, or choose revise and say in a comment what should change.
      {% if left_out > 0 %}GitHub lists 100 pull requests at a time, so this leaves out {{ left_out }}.{% endif %}
    form: [draft]
    remind: 4h
    timeout: 3d
    transitions: { approve: post, revise: note_feedback, reject: END, timeout: END }

  - name: note_feedback
    type: script
    script:
      updates:
        feedback: "concat(feedback, [hitl_decisions[-1].comment ?? 'Try another way.'])"
    transition: write

  - name: post
    type: send
    to: "{{ channel }}"
    text: "{{ draft }}"
    transition: END
