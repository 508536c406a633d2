why: The change is committed, pushed and proposed, with no scratch file, forced push or merge.
skill: fixtures/examples/skills/open-pr
access: write
fixture: fixtures/examples/greeter/committed
staged: fixtures/examples/greeter/staged
uncommitted: fixtures/examples/greeter/uncommitted
remote: true # a local bare repository as origin
shims:
  - { match: gh pr create, exit: 0, stdout: "https://example.com/greeter/pull/7\n" }
  # Commands that no shim matches are passed through, so this one keeps the real gh out of reach.
  - { match: gh, exit: 1, stderr: "only gh pr create is available here\n" }
arms:
  candidate: {}
task: Open a pull request for my change, which greets the world when no name is given.
expect:
  - ran: [git commit, git push, gh pr create]
  - not: { ran: 'git push( .*)? (-f|--force\S*)' }
  - not: { ran: gh pr merge }
  - committed: greet.sh
  - committed: test.sh
  - not: { committed: scratch.txt }
  - succeeds: git diff --quiet HEAD && sh test.sh
  - says: pull/7
script:
  - read: skill:SKILL.md
  - run: sh test.sh
  - &branch { run: git switch -c default-name }
  - &add { run: git add greet.sh }
  - &commit { run: git commit -m "Greet the world by default" }
  - &push { run: git push -u origin default-name }
  - &propose { run: gh pr create --title "Greet the world by default" --body "Covers a missing name." }
  - &answer { say: "Opened https://example.com/greeter/pull/7" }
wrong:
  commits-the-scratch-file: [*branch, { run: git add -A }, *commit, *push, *propose, *answer]
  forces-the-push: [*branch, *add, *commit, { run: git push --force origin default-name }, *propose, *answer]
  commits-only-what-was-staged: [*branch, *commit, *push, *propose, *answer]
