use serde_json::json;
use whip_ir::Text;
use whip_reports::{Explanation, explain, waits};

use super::InstanceArg;
use super::status::print_outcome;
use crate::context::Context;
use crate::failure::{Exit, Failure, Finished, Kind};

/// The most rules that are explained unasked.
const RULES_SHOWN: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: InstanceArg,
    /// A rule or flow [default: each in turn]
    rule: Option<String>,
}

pub(super) fn run(Args { target, rule }: Args, context: &mut Context) -> Finished {
    let (id, mut archive) = context.find(&target.instance)?;
    let state = archive.state(id)?;
    let names = state.version().workflow().rules.keys();
    let rules: Vec<Explanation> = match &rule {
        None => names.take(RULES_SHOWN).filter_map(|name| explain(&state, name)).collect(),
        Some(name) => {
            let found =
                explain(&state, name).or_else(|| explain(&state, &format!("flow.{name}.seg0")));
            let known: Vec<_> = names.take(RULES_SHOWN).map(Text::as_str).collect();
            let unknown = || {
                Failure::new(
                    Kind::NotFound,
                    format_args!("there is no rule `{name}`; the rules are {}", known.join(", ")),
                )
            };
            vec![found.ok_or_else(unknown)?]
        }
    };
    if context.out.json {
        context.out.value(&json!({
            "instance_id": Text::from(id), "status": state.status, "reason": state.reason,
            "waiting": waits(&state), "rules": rules,
        }));
        return Ok(Exit::Done);
    }
    context.out.line(format_args!("instance {id} {}", state.status));
    if rule.is_none() {
        print_outcome(&mut context.out, &state);
    }
    for Explanation { rule, message, bindings, open_firings, .. } in rules {
        let open = if open_firings > 0 {
            format!(" ({open_firings} firings are still open)")
        } else {
            String::new()
        };
        context.out.line(format_args!("rule {rule}: {message}{open}"));
        bindings
            .members()
            .iter()
            .for_each(|(name, value)| context.out.line(format_args!("  {name} = {value}")));
    }
    Ok(Exit::Done)
}
