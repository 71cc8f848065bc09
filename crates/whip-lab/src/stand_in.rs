//! What an effect gives when nothing is really done.

use whip_ir::{
    Admission, EffectKind, Ending, Failure, Job, Outcome, Performer, Pool, Recovery, Start,
    Timestamp, Type, Value, object,
};
use whip_models::Authority;
use whip_models::fixture::{Fixture, Forced};

/// When every virtual clock starts: 2026-01-01T00:00:00Z.
pub(crate) const DAWN: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// A turn is held to its agent's profile, and a call to its binding, as in a real run.
pub(crate) fn admit(job: &Job) -> Admission {
    match job.agent().map_or(Authority::of_call(job), |agent| Authority::of(job, agent).map(drop)) {
        Ok(()) => Admission::Start(Start::new("fixture", Recovery::Repeat, Pool::None)),
        Err(blockage) => Admission::Blocked(blockage),
    }
}

pub(crate) fn outcome(job: &Job, ending: Ending) -> Outcome {
    let result = match (ending, job.kind().performer()) {
        (Ending::TimedOut, _) => Forced::Timeout,
        (Ending::Cancelled, _) => Forced::Cancel,
        (Ending::Failed, Performer::Model) => Forced::Fail,
        (Ending::Completed, Performer::Model) => Forced::Complete,
        (Ending::Failed, _) if job.kind() == EffectKind::Exec => {
            return Failure::new("fixture failed")
                .details(object! { "exit_code": 1, "output": "" })
                .into();
        }
        (Ending::Failed, _) => return Failure::new("fixture failed").into(),
        (Ending::Completed, _) => return Outcome::Completed(payload(job)),
    };
    Fixture { result, variant: None }.outcome(job)
}

/// The row that an `import`, or an `exec` with `each`, brings in.
pub(crate) fn row_type(job: &Job) -> Option<Type> {
    job.site.request().rows.filter(|_| job.kind() != EffectKind::Export).map(Type::Class)
}

pub(crate) fn value(job: &Job, ty: &Type) -> Value {
    Fixture::default().value(&job.site.program.schema, ty).into()
}

fn payload(job: &Job) -> Value {
    let made_up = match &job.site.request().output {
        Type::Dynamic => Value::Object(Default::default()),
        output => value(job, output),
    };
    let known = match job.kind() {
        EffectKind::Exec if job.input.get("schema").is_null() => object! { "exit_code": 0 },
        EffectKind::Export => object! { "row_count": job.rows.items().len() },
        EffectKind::Claim
        | EffectKind::Finish
        | EffectKind::ReleaseIssue
        | EffectKind::RenewClaim => {
            object! { "id": job.input.get("id"), "queue": job.input.get("queue") }
        }
        _ => return made_up,
    };
    made_up.merge(&known)
}
