//! Dates and times as spreadsheets show them. With no zone they are UTC.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::cell::Fault;

pub(super) fn read_time(cell: &str) -> Result<Timestamp, Fault> {
    if let Ok(instant) = cell.parse() {
        return Ok(instant);
    }
    // Without a dash this would take a bare number such as 20270304 for a date.
    let iso = cell.parse::<DateTime>().ok().filter(|_| cell.contains('-') && !cell.contains('['));
    let (local, offset) = match iso {
        Some(local) => (local, Offset::UTC),
        None => {
            let (date, clock) = split_clock(cell);
            let (time, offset) = read_clock(clock).ok_or(Fault::NotADate)?;
            (read_date(date)?.to_datetime(time), offset)
        }
    };
    offset.to_timestamp(local).map_err(|_| Fault::OutOfRange)
}

/// Splits before the hour, which is the number in front of the first colon.
fn split_clock(cell: &str) -> (&str, &str) {
    let hour = cell
        .split_once(':')
        .map(|(before, _)| before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    cell.split_at(hour.unwrap_or(cell.len()))
}

fn read_clock(clock: &str) -> Option<(Time, Offset)> {
    if clock.is_empty() {
        return Some((Time::midnight(), Offset::UTC));
    }
    let clock: String = clock.split_whitespace().collect::<String>().to_uppercase();
    let clock = clock.replace("UTC", "").replace("GMT", "").replace('Z', "");
    let (time, zone) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let offset = match zone {
        "" => Offset::UTC,
        _ => ["%:z", "%z"].iter().find_map(|form| strtime::parse(form, zone).ok()?.offset())?,
    };
    let forms = ["%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%.f%p"];
    Some((forms.iter().find_map(|form| Time::strptime(form, time).ok())?, offset))
}

fn read_date(text: &str) -> Result<Date, Fault> {
    let is_weekday =
        |word: &&str| ["%a", "%A"].iter().any(|form| strtime::parse(form, word).is_ok());
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.skip_while(is_weekday).collect();
    match words[..] {
        [year, month, day] if year.len() == 4 && year.parse::<i16>().is_ok() => {
            date(year, month, day).ok_or(Fault::NotADate)
        }
        [first, second, year] if year.len() == 4 => {
            match (date(year, second, first), date(year, first, second)) {
                (Some(day_first), Some(month_first)) if day_first != month_first => {
                    Err(Fault::AmbiguousDate { day_first, month_first })
                }
                (day_first, month_first) => day_first.or(month_first).ok_or(Fault::NotADate),
            }
        }
        [_, _, year] if year.len() == 2 && year.parse::<u8>().is_ok() => Err(Fault::ShortYear),
        _ => Err(Fault::NotADate),
    }
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let named = || ["%b", "%B"].iter().find_map(|form| strtime::parse(form, month).ok()?.month());
    let ordinal = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end));
    let day = ordinal.unwrap_or(day).parse().ok()?;
    Date::new(year.parse().ok()?, month.parse().ok().or_else(named)?, day).ok()
}
