pub struct Line {
    pub unit_cents: i64,
    pub quantity: i64,
}

pub fn total(lines: &[Line]) -> i64 {
    lines.iter().map(|line| line.unit_cents * line.quantity).sum()
}

pub fn tax(cents: i64) -> i64 {
    cents * 20 / 100
}
