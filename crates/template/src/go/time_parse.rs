//! `time.ParseInLocation`.

use jiff::Zoned;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

use super::layout::{MONTHS, Padding, Part, Unit, WEEKDAYS, meridiems, parts};
use super::time;

/// `zone` applies where the text names none.
pub fn parse(text: &str, layout: &str, zone: &TimeZone) -> Option<Zoned> {
    let mut reader = Reader { rest: text, fields: Fields::default() };
    let mut parts = parts(layout).peekable();
    while let Some(part) = parts.next() {
        reader.read(part)?;
        match part {
            Part::Literal(' ') => while parts.next_if_eq(&part).is_some() {},
            // Seconds may have a fraction that the layout does not show.
            Part::Number(Unit::Second, _) if !matches!(parts.peek(), Some(Part::Fraction { .. })) => {
                reader.fraction();
            }
            _ => {}
        }
    }
    if reader.rest.is_empty() { reader.fields.resolve(zone) } else { None }
}

#[derive(Default)]
struct Fields<'a> {
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    day_of_year: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: Option<i32>,
    zone_name: Option<&'a str>,
}

struct Reader<'a> {
    rest: &'a str,
    fields: Fields<'a>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, part: Part) -> Option<()> {
        match part {
            Part::Literal(' ') if self.rest.is_empty() => {}
            Part::Literal(' ') => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Part::Literal(character) => self.rest = self.rest.strip_prefix(character)?,
            Part::Number(unit, padding) => self.number(unit, padding)?,
            Part::MonthName { short } => self.fields.month = Some(self.name(&MONTHS, short)? as i8 + 1),
            Part::WeekdayName { short } => drop(self.name(&WEEKDAYS, short)?),
            Part::Meridiem { upper } => {
                let word = self.take(2)?;
                self.fields.afternoon = Some(meridiems(upper).iter().position(|known| *known == word)? == 1);
            }
            Part::ZoneName => self.fields.zone_name = Some(self.zone_name()?),
            Part::Offset { zulu: true, .. } if self.rest.starts_with('Z') => {
                self.take(1)?;
                self.fields.zone_name = Some("UTC");
            }
            Part::Offset { colons, fields, .. } => self.fields.offset = Some(self.offset(colons, fields)?),
            Part::Fraction { trimmed: true, .. } => drop(self.fraction()),
            Part::Fraction { digits, .. } => drop(self.fraction().filter(|&found| found == digits)?),
        }
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i16> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        if length < least { None } else { self.take(length)?.parse().ok() }
    }

    fn number(&mut self, unit: Unit, padding: Padding) -> Option<()> {
        if padding == Padding::Spaces {
            self.rest = self.rest.trim_start_matches(' ');
        }
        let least = if padding == Padding::Zeros && unit != Unit::Hour { unit.width() } else { 1 };
        let number = self.digits(least, unit.width())?;
        match unit {
            Unit::Year => self.fields.year = number,
            Unit::ShortYear => self.fields.year = number + if number >= 69 { 1900 } else { 2000 },
            Unit::Month => self.fields.month = Some(number as i8),
            Unit::Day => self.fields.day = Some(number as i8),
            Unit::DayOfYear => self.fields.day_of_year = Some(number),
            Unit::Hour12 if number > 12 => return None,
            Unit::Hour | Unit::Hour12 => self.fields.hour = number as i8,
            Unit::Minute => self.fields.minute = number as i8,
            Unit::Second => self.fields.second = number as i8,
        }
        Some(())
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<usize> {
        let (index, name) = names
            .iter()
            .map(|name| if short { &name[..3] } else { name })
            .enumerate()
            .find(|(_, name)| self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))?;
        self.take(name.len()).map(|_| index)
    }

    /// Returns how many digits it read.
    fn fraction(&mut self) -> Option<usize> {
        let length = self.rest.strip_prefix(['.', ','])?.bytes().take_while(u8::is_ascii_digit).count();
        let digits = &self.take(Some(length).filter(|&length| length > 0)? + 1)?[1..];
        self.fields.nanosecond = format!("{digits:0<9.9}").parse().ok()?;
        Some(length)
    }

    fn zone_name(&mut self) -> Option<&'a str> {
        if let Some(digits) = self.rest.strip_prefix(['+', '-']) {
            let length = digits.bytes().take_while(u8::is_ascii_digit).count();
            digits[..length].parse::<u8>().ok().filter(|&hours| hours <= 23)?;
            return self.take(1 + length);
        }
        let length = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
        self.take(length).filter(|name| length == 3 || (matches!(length, 4 | 5) && name.ends_with('T')))
    }

    fn offset(&mut self, colons: bool, fields: usize) -> Option<i32> {
        let sign = match self.take(1)? {
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let mut seconds = 0;
        for (index, (unit, most)) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(fields).enumerate() {
            if colons && index > 0 {
                self.rest = self.rest.strip_prefix(':')?;
            }
            seconds += unit * i32::from(self.digits(2, 2).filter(|&number| number <= most)?);
        }
        Some(sign * seconds)
    }
}

impl Fields<'_> {
    fn resolve(self, zone: &TimeZone) -> Option<Zoned> {
        let mut date = Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?;
        if let Some(day_of_year) = self.day_of_year {
            date = date.with().day_of_year(day_of_year).build().ok()?;
        }
        let hour = match (self.afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let local = date.to_datetime(Time::new(hour, self.minute, self.second, self.nanosecond).ok()?);
        let in_zone = time::in_zone(local, zone).ok()?;
        let named = match (self.zone_name, self.offset) {
            (Some("UTC"), _) => TimeZone::UTC,
            (_, Some(offset)) if offset != in_zone.offset().seconds() => {
                Offset::from_seconds(offset).ok()?.to_time_zone()
            }
            // Go keeps an abbreviation that it does not know, and gives it no offset.
            (Some(name), None) if name != zone.to_offset_info(in_zone.timestamp()).abbreviation() => {
                TimeZone::posix(&format!("<{name}>0")).ok()?
            }
            _ => return Some(in_zone),
        };
        local.to_zoned(named).ok()
    }
}
