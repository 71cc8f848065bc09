//! Money is counted in millionths of a dollar, so that sums are exact.

/// None unless it is a finite amount, and not negative.
pub fn millionths(dollars: f64) -> Option<u64> {
    (dollars.is_finite() && dollars >= 0.0).then(|| (dollars * 1e6).round() as u64)
}

pub fn dollars(millionths: u64) -> f64 {
    millionths as f64 / 1e6
}
