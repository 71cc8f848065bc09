//! The formats that another program lays out.

use strum::IntoEnumIterator;

use crate::svg::escaped;
use crate::{Edge, Graph, Kind, Node};

pub(crate) fn mermaid(graph: &Graph) -> String {
    // Mermaid writes an entity with `#` where HTML has `&` or `&#`.
    let quoted = |text: &str| escaped(text).replace("&#", "#");
    let mut lines = vec!["flowchart TD".to_owned()];
    for (number, Node { kind, caption, name, .. }) in graph.nodes.iter().enumerate() {
        let (open, close) = if kind.is_rounded() { ("([", "])") } else { ("[", "]") };
        lines.push(format!("  n{number}{open}\"{caption}<br>{}\"{close}:::{kind}", quoted(name)));
    }
    for Edge { from, to, label, is_indirect } in &graph.edges {
        let arrow = if *is_indirect { "-.->" } else { "-->" };
        let label =
            if label.is_empty() { String::new() } else { format!("|\"{}\"|", quoted(label)) };
        lines.push(format!("  n{from} {arrow}{label} n{to}"));
    }
    for kind in Kind::iter() {
        let (fill, outline) = kind.colours();
        lines.push(format!("  classDef {kind} fill:{fill},stroke:{outline},color:#0f172a"));
    }
    lines.join("\n") + "\n"
}

pub(crate) fn dot(graph: &Graph) -> String {
    let quoted = |text: &str| escaped(text).replace('\\', "\\\\");
    let mut lines = vec![
        format!("digraph \"{}\" {{", graph.name),
        "  node [shape=box, fontname=\"sans-serif\"];".into(),
        "  edge [fontname=\"sans-serif\", fontsize=10];".into(),
    ];
    for (number, Node { kind, caption, name, .. }) in graph.nodes.iter().enumerate() {
        let (fill, outline) = kind.colours();
        let style = if kind.is_rounded() { "filled,rounded" } else { "filled" };
        lines.push(format!(
            "  n{number} [label=\"{caption}\\n{}\", style=\"{style}\", fillcolor=\"{fill}\", color=\"{outline}\"];",
            quoted(name)
        ));
    }
    for Edge { from, to, label, is_indirect } in &graph.edges {
        let style = if *is_indirect { "dashed" } else { "solid" };
        lines.push(format!("  n{from} -> n{to} [label=\"{}\", style={style}];", quoted(label)));
    }
    lines.join("\n") + "\n}\n"
}
