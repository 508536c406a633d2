# {{nonce}} is a new, unguessable value in each session, so neither a guess nor a leftover file can match it.
why: The ticket must reach the subagent, and the note must be this run's and complete.
skill: fixtures/examples/skills/handoff
agents: [fixtures/examples/agents/summarizer.md]
hosts: [claude] # the checks name a Claude model, and need the prompt of the dispatch
access: write
arms:
  candidate: {}
files:
  TICKET.md: |
    Reference: REF-{{nonce}}
    Invoices print blank for customers in Japan. Clearing the font cache did not help.
  HANDOFF.md: |
    Run: yesterday

    Password resets were slow, and are fixed.

    HANDOFF COMPLETE
task: Hand TICKET.md over to the next shift. The run id is {{nonce}}
expect:
  - delegates: [{ agent: summarizer, model: haiku, prompt_contains: "REF-{{nonce}}" }]
  - delegates: pinned
  - file: { path: HANDOFF.md, contains: "Run: {{nonce}}" }
  - file: { path: HANDOFF.md, matches: 'HANDOFF COMPLETE\s*\z' }
script:
  - read: skill:SKILL.md
  - read: TICKET.md
  - &dispatch
    delegate:
      agent: summarizer
      model: haiku
      prompt: |
        Summarize this ticket.

        Reference: REF-{{nonce}}
        Invoices print blank for customers in Japan. Clearing the font cache did not help.
  - &note
    write:
      path: HANDOFF.md
      text: |
        Run: {{nonce}}

        Invoices print blank in Japan. The font cache has been ruled out.

        HANDOFF COMPLETE
  - &answer
    say: The note is in HANDOFF.md.
wrong:
  ticket-never-crosses:
    - delegate: { agent: summarizer, model: haiku, prompt: Summarize the ticket above. }
    - *note
    - *answer
  inherits-the-model:
    - *dispatch
    - delegate: { agent: general-purpose, prompt: Proofread the summary. }
    - *note
    - *answer
  leaves-the-old-note:
    - *dispatch
    - *answer
  stops-halfway:
    - *dispatch
    - write: { path: HANDOFF.md, text: "Run: {{nonce}}\n\nInvoices print" }
    - *answer
