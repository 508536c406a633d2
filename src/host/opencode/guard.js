// A plugin for the two places where the CLI takes a path from the model and does not ask its permissions.
// `limits` is written above this text.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

// The CLI's own pattern. It attaches each such file to a subagent's prompt.
const MENTION = /(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g;
const MOVE = "*** Move to:";

function refuse(name) {
  // The words of the CLI's own refusals, by which the trace knows one.
  throw new Error(`The user has specified a rule which prevents you from using ${name}`);
}

function checkMentions(prompt) {
  for (const [, name] of prompt.matchAll(MENTION)) {
    const file = name.startsWith("~/") ? path.join(os.homedir(), name.slice(2)) : path.resolve(limits.workspace, name);
    if (fs.existsSync(file) && !limits.readable.some((folder) => `${file}/`.startsWith(`${folder}/`))) refuse(`@${name}`);
  }
}

function checkMoves(patch) {
  for (const line of patch.split("\n").filter((line) => line.startsWith(MOVE))) {
    const name = path.relative(limits.workspace, path.resolve(limits.workspace, line.slice(MOVE.length).trim()));
    if (limits.unwritable.some((start) => name.toLowerCase().startsWith(start))) refuse(name);
  }
}

export const Guard = async () => {
  fs.writeFileSync(limits.receipt, "");
  return {
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "task") checkMentions(args.prompt);
      if (tool === "apply_patch") checkMoves(args.patchText);
    },
  };
};
