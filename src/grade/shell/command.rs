//! From the syntax of a simple command to a call, with its redirections.

use tree_sitter::Node;

use super::call::Call;
use super::{Flow, Shell, Success, children, field, text};
use crate::grade::deeds::How;

impl Shell<'_> {
    pub(super) fn command(
        &mut self,
        node: Option<Node<'_>>,
        source: &str,
        flow: Flow,
        redirects: &[Node<'_>],
    ) -> Success {
        let start = self.deeds.sights.len();
        let call = self.gather(node, source, flow, redirects);
        let first = self.deeds.sights.len();
        let status = self.call(call.clone(), flow);
        // `echo "$(cat a)"` shows the file, and `x=$(cat a)` may not.
        if !call.argv.first().is_some_and(|program| matches!(program.as_str(), "echo" | "printf" | "cat" | "diff")) {
            self.deeds.sights[start..first].iter_mut().for_each(|sight| sight.how = sight.how.min(How::Opaque));
        }
        self.outputs(&call, start, &call.argv.join(" "));
        status
    }

    /// The words and redirections of a simple command.
    pub(super) fn gather(&mut self, node: Option<Node<'_>>, source: &str, flow: Flow, redirects: &[Node<'_>]) -> Call {
        let mut call = Call { written: node.map(|node| text(node, source).to_owned()), ..Call::default() };
        let mut parts = node.map(children).unwrap_or_default();
        for redirect in redirects {
            parts.push(*redirect);
            if redirect.kind() == "heredoc_redirect" {
                parts.extend(field(*redirect, "argument").into_iter().chain(field(*redirect, "redirect")));
            }
        }
        for part in parts {
            let inner = children(part);
            match part.kind() {
                "variable_assignment" => drop(self.words(inner.get(1..).unwrap_or_default(), source, flow)),
                "herestring_redirect" => call.stdin = inner.last().map(|word| self.value(*word, source, flow)),
                "heredoc_redirect" => {
                    let body = inner.into_iter().find(|part| part.kind() == "heredoc_body");
                    body.iter().for_each(|body| drop(self.words(&children(*body), source, flow)));
                    call.stdin = Some(body.map(|body| text(body, source)).unwrap_or_default().to_owned());
                }
                "file_redirect" => {
                    // The grammar takes the arguments after a redirection for more destinations.
                    let mut words = self.words(&field(part, "destination"), source, flow).into_iter();
                    let operator = part.children(&mut part.walk()).find(|child| !child.is_named()).map(|at| at.kind());
                    let descriptor = part.child_by_field_name("descriptor").map(|number| text(number, source));
                    match (operator.unwrap_or_default(), words.next()) {
                        ("<", Some(path)) => call.inputs.push(path),
                        (">&", Some(to)) if to == "-" || to.parse::<u8>().is_ok() => {}
                        (">" | ">>" | ">|" | "&>" | "&>>" | ">&", Some(path)) => {
                            call.outputs.push((path, descriptor.is_none_or(|number| number == "1")));
                        }
                        _ => {}
                    }
                    call.argv.extend(words);
                }
                "command_name" => call.argv.extend(self.words(&inner, source, flow)),
                _ => call.argv.extend(self.words(&[part], source, flow)),
            }
        }
        call
    }

    /// Writes the files that output is sent to. What was read since `first` went there, and not to the agent.
    pub(super) fn outputs(&mut self, call: &Call, first: usize, command: &str) {
        for (path, is_stdout) in &call.outputs {
            if *is_stdout && !matches!(path.as_str(), "/dev/stdout" | "/dev/stderr") {
                let how = if path == "/dev/null" { How::Touched } else { How::Opaque };
                self.dim(first, how);
                self.passes = self.passes.min(how);
            }
            self.change(path, &format!("{command} > {path}"));
        }
    }
}
