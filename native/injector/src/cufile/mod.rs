//! The cuFile interceptor.

use cufaultinj_core::Error;
use cufaultinj_core::catalogue::Api;
use cufaultinj_core::engine::Plan;

pub fn arm(plan: &Plan) -> Result<(), Error> {
    if plan.watched().iter().any(|id| id.api() == Api::File) {
        return Err(Error::State("this build cannot intercept cuFile".into()));
    }
    Ok(())
}
