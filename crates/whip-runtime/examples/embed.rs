//! Runs a workflow inside a Rust program, with a coercion that Rust answers.

use whip_runtime::{Outcome, Provider, Recovery, Runtime, Value, object};

const CHECKOUT: &str = r#"
use std.ingress
workflow Checkout(order: Order) -> int

class Order { sku string quantity int }
signal order.paid { by string }

coerce price(sku string) -> int "The price of {{ sku }}, in cents."

rule charge
  when Order as order
  when order.paid as payment
=> {
  then cents <- coerce price(order.sku)
  complete result cents * order.quantity
}
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let price = Provider::new(Recovery::Repeat, |job| async move {
        let is_kettle = job.input.get("arguments").get("arg0").as_str() == Some("kettle");
        Outcome::Completed(Value::Int(if is_kettle { 2499 } else { 500 }))
    });
    let runtime = Runtime::builder(":memory:").provider("price", price).open()?;

    let checkout = whip_runtime::compile(CHECKOUT)?;
    let order = object! { "order": object! { "sku": "kettle", "quantity": 2 } };
    let id = runtime.start(&checkout, order).await?;
    runtime.signal(id, "order.paid", object! { "by": "card" }, None).await?;

    assert_eq!(runtime.wait(id).await?, Outcome::Completed(Value::Int(4998)));
    println!("{id} charged 4998 cents");
    Ok(())
}
