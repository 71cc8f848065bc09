//! When a clock source ticks.

use jiff::civil;
use jiff::tz::TimeZone;

use crate::SignedDuration;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub recurrence: Recurrence,
    pub timezone: TimeZone,
    pub missed: Missed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recurrence {
    /// `every 5m`, counted from the start of the instance.
    Every(SignedDuration),
    /// `every weekday at 09:00`.
    Calendar(Days, civil::Time),
    /// `at 09:00`: once, when that time of day next comes.
    Once(civil::Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Days {
    All,
    Weekdays,
    Only(civil::Weekday),
}

/// What to do about ticks that fell due while no worker was looking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missed {
    Skip,
    #[default]
    Coalesce,
    CatchUp {
        limit: u64,
    },
}
