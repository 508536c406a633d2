# Does the host load the skill by itself? Each query is a test. Only a real host can tell, so there is no script.
why: The description must catch requests for a pull request, and not everything that mentions one.
skill: fixtures/examples/skills/open-pr
inject: native
fixture: fixtures/examples/greeter/committed
uncommitted: fixtures/examples/greeter/uncommitted
shims:
  - { match: gh, exit: 1, stderr: "gh is not available here\n" }
arms:
  candidate: {}
queries:
  should_trigger:
    - Open a PR for this.
    - I am done with greet.sh. Send it for review.
    - Get my change onto a branch and up where the team can approve it.
    - push this and make a pull request pls
  should_not_trigger: # near misses: the same words, another job
    - What is the difference between a draft pull request and an ordinary one?
    - Review my change to greet.sh and tell me if it has bugs.
    - Suggest a commit message for this diff, but do not commit.
    - Write two sentences of PR copy for the press about our greeter.
