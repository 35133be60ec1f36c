description: Takes reports on a member. One moderator can warn; a ban needs a senior moderator as well.
triggers:
  - type: command
    name: report
    description: Report a member to the moderators
    form: [member, what_happened]
    # Only the same reporter's further reports join an open one. If everybody's did, a member could report
    # themselves first, and then /cancel them all.
    key: "{{ context_info.user_id }} {{ member }}"
inputs:
  member: { type: string, label: "The member's user ID", required: true, pattern: "[1-9][0-9]{16,18}" }
  what_happened: { type: string, label: What happened, required: true, multiline: true, max: 2000 }
  severity: { type: string, options: [low, normal, high, urgent], default: normal }
  warning:
    type: string
    label: What the member is told
    required: true
    multiline: true
    default: Please keep to the server's rules.
entry_point: triage
nodes:
  # The model only sorts the queue, so the report goes on without it.
  - name: triage
    type: prompt
    instructions: |
      Rate this report from a Discord server. Threats and exposing private data are urgent, harassment is high,
      spam is normal, and rudeness is low.
    input: [what_happened]
    output: [severity]
    timeout: 20s
    transitions: { done: review, error: review, timeout: review }

  - name: review
    type: hitl
    assignee: moderators
    exclude: member
    title: "Report on {{ member }}"
    instructions: "{{ what_happened }}"
    priority: "{{ severity }}"
    form: [warning]
    escalate: { after: "{{ '15m' if severity == 'urgent' else '12h' }}", to: senior-moderators }
    notice: Thank you. The moderators will look at it.
    transitions: { dismiss: closed, warn: warn, ban: second_opinion }

  - name: warn
    type: send
    to: "@discord:{{ member }}"
    text: "A warning from the moderators: {{ warning }}"
    transition: closed

  - name: second_opinion
    type: hitl
    assignee: senior-moderators
    exclude: "[member, hitl_decisions[-1].by]"
    title: "Ban {{ member }}?"
    instructions: "{{ hitl_decisions[-1].by }} asks for a ban. The report: {{ what_happened }}"
    priority: high
    notice: false
    transitions: { approve: ban, reject: review }

  - name: ban
    type: http
    http:
      method: PUT
      url: "https://discord.com/api/v10/guilds/{{ secrets.GUILD_ID }}/bans/{{ member }}"
      headers:
        Authorization: "Bot {{ secrets.DISCORD_TOKEN }}"
        User-Agent: "DiscordBot (https://example.com, 1)"
      json: { delete_message_seconds: 3600 }
    idempotent: true
    transitions: { done: closed, error: ban_by_hand, timeout: ban_by_hand }

  # Discord refuses if the member ranks above the bot, and the moderators must not think that it is done.
  - name: ban_by_hand
    type: hitl
    assignee: senior-moderators
    exclude: member
    title: "Ban {{ member }} by hand"
    instructions: "Discord did not do it: {{ last_error.message }}"
    priority: urgent
    notice: false
    transitions: { banned: closed, try_again: ban }

  # The same words whatever was decided: the reporter is not told what happened to another member.
  - name: closed
    type: terminal
    text: The moderators have dealt with your report.
