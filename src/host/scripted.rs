//! The `scripted` host.

use super::{Adapter, Exit, Host, Invocation, Launch};
use crate::trace::{Fault, Trace};

pub(super) struct Scripted;

impl Adapter for Scripted {
    fn identity(&self, host: &Host) -> Result<String, Fault> {
        Ok(format!("{:?}", host.settings.command))
    }

    fn invocation(&self, _: &Launch<'_>) -> Result<Invocation, Fault> {
        Err(Fault::setup("the scripted host is not built yet"))
    }

    fn read(&self, _: &Launch<'_>, _: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        Err(Fault::setup("the scripted host is not built yet"))
    }
}
