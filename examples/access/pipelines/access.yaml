description: Grants access for a few hours, and takes it away again however the run ends.
triggers:
  - type: command
    name: access
    description: Ask for temporary access
    allow: [engineers]
    form: [group, hours, reason]
    # One run for each grant, or the first to end would revoke the other's too.
    key: "{{ context_info.user_id }} {{ group }}"
state:
  granted: { type: boolean, default: false }
inputs:
  group: { type: string, label: Access to, required: true, options: [prod-db-read, prod-db-write, prod-shell] }
  hours: { type: integer, label: Hours, required: true, min: 1, max: 8 }
  reason: { type: string, label: Why, required: true }
entry_point: review
finally: clean_up
nodes:
  - name: review
    type: hitl
    assignee: security
    # Anybody can take any display name, so the card also gives the id that gets the access.
    title: "{{ context_info.user_name }} ({{ context_info.user_id }}) wants {{ group }} for {{ hours }}h"
    instructions: "{{ reason }}"
    form: [hours]
    priority: high
    timeout: 2h
    transitions: { approve: mark, reject: declined, timeout: unanswered }

  - name: declined
    type: terminal
    status: rejected
    text: "Security declined your request for {{ group }}."

  - name: unanswered
    type: terminal
    status: rejected
    text: Nobody answered within two hours, so nothing was granted. Ask again if you still need it.

  # Set before the call, so that a grant whose answer is lost is revoked too.
  - name: mark
    type: script
    script:
      updates: { granted: true }
    transition: grant

  - name: grant
    type: tool
    tool:
      server: directory
      name: grant
      arguments: { user: context_info.user_id, group: group }
    idempotent: true
    transition: announce

  - name: announce
    type: send
    text: "You have {{ group }} for {{ hours }}h. /cancel gives it back early."
    transition: hold

  - name: hold
    type: wait
    timeout: "{{ hours }}h"
    transition: END

  - name: clean_up
    type: router
    routes:
      - { when: granted, to: revoke }
    default: END

  - name: revoke
    type: tool
    tool:
      server: directory
      name: revoke
      arguments: { user: context_info.user_id, group: group }
    idempotent: true
    retry: { attempts: 4, backoff: 15s }
    transitions: { done: revoked, error: revoke_by_hand, timeout: revoke_by_hand }

  - name: revoke_by_hand
    type: hitl
    assignee: security
    title: "Take {{ group }} from {{ context_info.user_name }} ({{ context_info.user_id }}) by hand"
    instructions: "The directory did not do it: {{ last_error.message }}"
    priority: urgent
    remind: 15m
    notice: false
    transitions: { removed: revoked, try_again: revoke }

  - name: revoked
    type: send
    text: "Your access to {{ group }} has ended."
    transition: END
