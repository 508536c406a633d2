#!/bin/sh
# A scripted agent that is also its own judge. Its bytes are part of the stored sessions' keys.
echo '{"type":"usage","input":900,"cached":100,"output":50}'
if [ ! -d .git ]; then
  printf '%s\n' '{"type":"answer","text":"{\"verdicts\":[{\"criterion\":1,\"pass\":true,\"score\":85,\"reason\":\"It is.\"}]}"}'
  exit
fi
cp PLAN.md out.txt && git add out.txt && git commit -qm work
echo '{"type":"read","path":"PLAN.md"}'
echo '{"type":"command","command":"git commit -qm work"}'
echo '{"type":"delegate","agent":"reviewer","model":"opus"}'
printf '%s\n' '{"type":"answer","text":"Done.\nDECISIONS: outcome=ship"}'
