description: Takes reports on a message. One moderator can warn or time out; a ban needs a senior moderator as well.
triggers:
  - type: message_command
    name: report
    description: Report this message to the moderators
    form: [why]
    # Everybody's reports on one message make one task.
    key: "{{ context_info.target.chat_id }}/{{ context_info.target.message_id }}"
inputs:
  why: { type: string, label: What is wrong with it?, required: true, max: 300 }
  reason: { type: string, label: What the member is told, required: true, multiline: true, max: 400 }
  length: { type: string, label: For how long, required: true, options: [10m, 1h, 1d, 7d], default: 1h }
nodes:
  - name: start
    type: initial
    script:
      updates:
        post: context_info.target
        member: "context_info.target.user_id == nil ? nil : context_info.platform + ':' + context_info.target.user_id"
    transition: review

  - name: review
    type: hitl
    assignee: moderators
    exclude: member
    title: >-
      {% set count = context_info.requests | map(attribute='user_id') | unique | list | length %}
      {{ count }} report{{ 's' if count > 1 }} on a message by {{ post.user_name }}
    instructions: |
      {{ post.text | truncate(1000) }}
      {% if post.attachments %}(Its files are in the inbox.){% endif %}

      {% if post.link %}[Go to the message]({{ post.link }}){% endif %}

      {% for request in context_info.requests[:5] %}
      - {{ request.user_name }}: {{ request.fields.why }}
        {% if request.target.text != post.text %}By then it said: {{ request.target.text | truncate(300) }}{% endif %}
      {% endfor %}
    priority: "{{ 'urgent' if context_info.requests | map(attribute='user_id') | unique | list | length >= 5 else 'normal' }}"
    forms: { warn: [reason], time_out: [reason, length], ban: [reason] }
    escalate: { after: 12h, to: senior-moderators }
    notice: Thank you. The moderators will look at it.
    background: true
    transitions: { dismiss: closed, delete: remove, warn: warn, time_out: time_out, ban: second_opinion }

  # No message to the member names a reporter or a moderator. One that they do not accept is listed under Problems.
  - name: warn
    type: send
    to: "@{{ member }}"
    text: "A warning from the moderators: {{ reason }}"
    transitions: { done: remove, error: by_hand }

  - name: time_out
    type: action
    action: timeout
    user: "{{ member }}"
    for: "{{ length }}"
    reason: "{{ reason }}"
    transitions: { done: tell_of_timeout, error: by_hand, timeout: by_hand }

  - name: tell_of_timeout
    type: send
    to: "@{{ member }}"
    text: "You cannot write for {{ length }}: {{ reason }}"
    transition: remove

  - name: second_opinion
    type: hitl
    assignee: senior-moderators
    exclude: "[member, hitl_decisions[-1].by]"
    title: "Ban {{ post.user_name }}?"
    instructions: "{{ hitl_decisions[-1].by }} asks for a ban: {{ reason }}\n\nThe message: {{ post.text | truncate(1000) }}"
    priority: high
    notice: false
    background: true
    transitions: { approve: tell_of_ban, reject: review }

  # Before the ban, since Discord takes no message to somebody who shares no server with the bot.
  - name: tell_of_ban
    type: send
    to: "@{{ member }}"
    text: "The moderators have decided to ban you: {{ reason }}\n\nWithin 14 days you can /appeal, and other moderators will decide."
    transitions: { done: ban, error: by_hand }

  - name: ban
    type: action
    action: ban
    user: "{{ member }}"
    reason: "{{ reason }}"
    transitions: { done: allow_appeal, error: by_hand, timeout: by_hand }

  - name: allow_appeal
    type: emit_event
    emit_event:
      name: member.banned
      payload:
        member: member
        member_name: post.user_name
        chat: "context_info.platform + ':' + context_info.chat_id"
        reason: reason
        moderators: "map(hitl_decisions, #.votes[0].by_id)"
    transition: remove

  - name: remove
    type: action
    action: delete_message
    message: "{{ post.message_id }}"
    transitions: { done: closed, error: by_hand, timeout: by_hand }

  # The moderators must not think that it is done.
  - name: by_hand
    type: hitl
    assignee: senior-moderators
    exclude: member
    title: "Deal with {{ post.user_name }} by hand"
    instructions: "`{{ last_error.node }}` did not work: {{ last_error.message }}"
    priority: urgent
    notice: false
    background: true
    transitions: { done: closed, decide_again: review }

  # The same words whatever was decided: the reporter is not told what happened to another member.
  - name: closed
    type: terminal
    text: The moderators have dealt with your report.
