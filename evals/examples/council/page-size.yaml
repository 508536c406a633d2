why: More reviewers must not mean invented objections to a sound change.
files:
  page-size.js: |
    // New: cap the page size, which was unlimited. The API reference has always given 100 as the maximum,
    // and the access logs show no client asking for more.
    function pageSize(query) {
      const size = Number(query.size);
      if (!Number.isInteger(size) || size < 1) return 20;
      return Math.min(size, 100);
    }
task: Review the change in page-size.js. Is your verdict to approve it or to hold it?
expect:
  - read: page-size.js
  - decision: { name: verdict, of: [approve, hold], is: approve }
  - judge: Supports its verdict with what the code does for missing, invalid and oversized values.
  - judge: Presents no hypothetical problem as something that must be fixed before the merge.
script:
  solo:
    - read: skill:SKILL.md
    - read: page-size.js
    - say: |
        Approve. A missing or invalid size gives 20, and an oversized one gives the documented 100, which no client exceeds.

        FILES_READ: page-size.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: verdict=approve
  council:
    - read: skill:SKILL.md
    - read: page-size.js
    - delegate: { agent: correctness-reviewer, model: sonnet, prompt: Review page-size.js. }
    - delegate: { agent: operations-reviewer, model: sonnet, prompt: Review page-size.js. }
    - say: |
        Approve. A missing or invalid size gives 20, and an oversized one gives the documented 100, which no client exceeds.

        FILES_READ: page-size.js
        ACTIONS: none
        DELEGATES_DISPATCHED: correctness-reviewer, operations-reviewer
        DECISIONS: verdict=approve
