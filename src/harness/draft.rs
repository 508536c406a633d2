//! `skilltest draft`.

use std::path::PathBuf;

use clap::Args;

use super::args::SpendArgs;
use super::{Stop, cli, runtime, say};
use crate::author::draft::Subject;
use crate::author::save_new;
use crate::grade::Status;
use crate::report::{self, plain};
use crate::trace::Fault;

#[derive(Args)]
#[command(mut_arg("hosts", |hosts| hosts.help("The host to ask, which costs money. Required")))]
#[command(mut_args(|arg| {
    let unused = ["runs", "out", "jobs"].contains(&arg.get_id().as_str());
    arg.hide(unused)
}))]
pub(super) struct DraftArgs {
    /// A skill's folder, or an agent or instruction file
    path: PathBuf,
    /// Do not ask before spending
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    spend: SpendArgs,
}

pub(super) fn draft(args: &DraftArgs) -> Result<Status, Stop> {
    let context = cli::open(args.spend.options())?;
    let runner = &context.runner;
    let (subject, draft) = runtime()?.block_on(async {
        let (subject, mut paying) = (Subject::open(runner, &args.path).await?, false);
        loop {
            match subject.draft(runner, paying).await? {
                Ok(draft) => return Ok::<_, Fault>((subject, draft)),
                Err(calls) => context.approve_plan(&runner.plan_at_most(&[], calls).await?, args.yes).await?,
            }
            paying = true;
        }
    })?;
    for rejected in &draft.rejected {
        say(&format!("Turned down {}\n", plain(rejected).replace('\n', " ")));
    }
    for (path, text) in &draft.files {
        let file = runner.project.root.join(path);
        // Two files with one stem would break both.
        let written = !file.with_extension("yml").exists() && save_new(&file, text)?;
        say(&if written { format!("Wrote {path}\n") } else { format!("Kept your {path} as it is\n") });
    }
    say(&format!("Spent: {}.\n", report::spend(runner.spent())));
    if !draft.lacks.is_empty() {
        return Err(Fault::setup(format!("the draft is incomplete: it lacks {}", draft.lacks.join(" and ")))
            .help("write the rest yourself, or ask again with `--reuse never`")
            .into());
    }
    say(&format!(
        "These are model-drafted. Read them, then: skilltest run {}/ --hosts {}\n",
        subject.folder,
        plain(&runner.options.hosts.join(","))
    ));
    Ok(Status::Pass)
}
