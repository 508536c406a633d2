//! A question to a model, with no tools and no workspace. Judging, drafting and rewriting all come through here.

use std::sync::Arc;

use super::obtain::{Job, Obtained, Role};
use super::{Errand, NamedHost, Runner};
use crate::stage::Recipe;
use crate::suite::{Access, SCRIPTED};
use crate::trace::{Cause, Fault, Session};

impl Runner {
    /// The settings' judge, else the first named host in their order.
    pub(super) fn judge(&self) -> Result<Arc<NamedHost>, Fault> {
        let settings = &self.project.settings;
        let first = || settings.host_names().find(|name| *name != SCRIPTED && self.hosts.contains_key(*name));
        let none = || {
            Fault::setup("this needs a model, and no host that has one was named")
                .help("name one, as in `--hosts claude`")
        };
        let name = settings.judge.host.as_deref().or_else(first).ok_or_else(none)?;
        let unnamed = |_| {
            Fault::setup(format!("the judge runs on `{name}`, which was not named, and it costs money"))
                .help(format!("add `{name}` to SKILLTEST_HOSTS or `--hosts`"))
        };
        self.host(name).map_err(unnamed)
    }

    /// Asks the judge's host, under the run's cap. An answer that `parse` turns down is asked for once more, and is never
    /// reused. The same prompt with another `repeat` is a new question.
    pub(crate) async fn ask<T>(
        self: &Arc<Self>,
        prompt: String,
        repeat: u32,
        parse: impl Fn(&str) -> Result<T, String> + Sync,
    ) -> Result<T, Fault> {
        Ok(self.errand(false).ask(prompt, repeat, parse).await?.0)
    }

    /// As [`Self::ask`], but `None` where the answer would have to be paid for.
    pub(crate) async fn answered<T>(
        self: &Arc<Self>,
        prompt: String,
        repeat: u32,
        parse: impl Fn(&str) -> Result<T, String> + Sync,
    ) -> Result<Option<T>, Fault> {
        let errand = self.errand(true);
        let answer = errand.ask(prompt, repeat, parse).await;
        if errand.lacks_something() { Ok(None) } else { Ok(Some(answer?.0)) }
    }

    /// The name of the host that [`Self::ask`] spends on.
    pub(crate) fn model_host(&self) -> Result<String, Fault> {
        Ok(self.judge()?.host.name.clone())
    }
}

impl Errand {
    pub(super) async fn ask<T>(
        &self,
        prompt: String,
        repeat: u32,
        parse: impl Fn(&str) -> Result<T, String> + Sync,
    ) -> Result<(T, Obtained), Fault> {
        let mut recipe = Recipe::bare(prompt, Access::NoTools, &[]);
        recipe.model.clone_from(&self.runner.project.settings.judge.model);
        let job = Job::new(self.runner.judge()?, recipe, Role::Judge)?;
        let parsed =
            |session: &Session| parse(&session.trace.answer).map_err(|why| Fault::new(Cause::MalformedAnswer, why));
        let obtained = self.obtain(&job, repeat, &|session| parsed(session).err()).await?;
        match obtained.session.fault.clone() {
            Some(fault) => Err(Fault {
                message: format!("{}\nkept in {}", fault.message, self.runner.shown(&obtained.entry.folder)),
                ..fault
            }),
            None => Ok((parsed(&obtained.session)?, obtained)),
        }
    }
}
