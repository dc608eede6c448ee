//! Go's time layouts, which show how the reference time `Mon Jan 2 15:04:05 MST 2006` would be written.

use jiff::Zoned;

pub(crate) const RFC3339: &str = "2006-01-02T15:04:05Z07:00";
pub(crate) const RFC3339_NANO: &str = "2006-01-02T15:04:05.999999999Z07:00";
/// What `%v` prints.
pub(crate) const DEFAULT: &str = "2006-01-02 15:04:05.999999999 -0700 MST";

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

pub(super) fn month_name(month: i8) -> &'static str {
    MONTHS[(i32::from(month) - 1).rem_euclid(12) as usize]
}

pub(super) fn weekday_name(day: i8) -> &'static str {
    WEEKDAYS[day.rem_euclid(7) as usize]
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Literal(char),
    Number(Unit, Padding),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    Meridiem {
        upper: bool,
    },
    ZoneName,
    /// `fields` counts hours, minutes and seconds. With `zulu`, UTC is written `Z`.
    Offset {
        zulu: bool,
        colons: bool,
        fields: usize,
    },
    /// With `trimmed`, trailing zeros are left out.
    Fraction {
        separator: char,
        digits: usize,
        trimmed: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    None,
    Zeros,
    Spaces,
}

impl Unit {
    pub(super) fn width(self) -> usize {
        match self {
            Self::Year => 4,
            Self::DayOfYear => 3,
            _ => 2,
        }
    }
}

/// A spelling comes before any that it starts with.
const SPELLINGS: [(&str, Part); 23] = [
    ("January", Part::MonthName { short: false }),
    ("Jan", Part::MonthName { short: true }),
    ("Monday", Part::WeekdayName { short: false }),
    ("Mon", Part::WeekdayName { short: true }),
    ("MST", Part::ZoneName),
    ("PM", Part::Meridiem { upper: true }),
    ("pm", Part::Meridiem { upper: false }),
    ("2006", Part::Number(Unit::Year, Padding::Zeros)),
    ("002", Part::Number(Unit::DayOfYear, Padding::Zeros)),
    ("__2", Part::Number(Unit::DayOfYear, Padding::Spaces)),
    ("_2", Part::Number(Unit::Day, Padding::Spaces)),
    ("01", Part::Number(Unit::Month, Padding::Zeros)),
    ("02", Part::Number(Unit::Day, Padding::Zeros)),
    ("03", Part::Number(Unit::Hour12, Padding::Zeros)),
    ("04", Part::Number(Unit::Minute, Padding::Zeros)),
    ("05", Part::Number(Unit::Second, Padding::Zeros)),
    ("06", Part::Number(Unit::ShortYear, Padding::Zeros)),
    ("15", Part::Number(Unit::Hour, Padding::Zeros)),
    ("1", Part::Number(Unit::Month, Padding::None)),
    ("2", Part::Number(Unit::Day, Padding::None)),
    ("3", Part::Number(Unit::Hour12, Padding::None)),
    ("4", Part::Number(Unit::Minute, Padding::None)),
    ("5", Part::Number(Unit::Second, Padding::None)),
];

pub(super) fn parts(mut layout: &str) -> impl Iterator<Item = Part> + Clone {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (part, length) = spelled_part(layout)
            .or_else(|| offset_part(layout))
            .or_else(|| fraction_part(layout))
            .unwrap_or((Part::Literal(first), first.len_utf8()));
        layout = &layout[length..];
        Some(part)
    })
}

fn spelled_part(layout: &str) -> Option<(Part, usize)> {
    let (spelling, part) = SPELLINGS.iter().find(|(spelling, _)| layout.starts_with(spelling))?;
    let starts_a_word =
        matches!(*spelling, "Jan" | "Mon") && layout.as_bytes().get(3).is_some_and(u8::is_ascii_lowercase);
    (!starts_a_word && !layout.starts_with("_2006")).then_some((*part, spelling.len()))
}

fn offset_part(layout: &str) -> Option<(Part, usize)> {
    let rest = layout.strip_prefix(['Z', '-'])?;
    let forms = [("070000", 3), ("07:00:00", 3), ("0700", 2), ("07:00", 2), ("07", 1)];
    let (form, fields) = forms.into_iter().find(|(form, _)| rest.starts_with(form))?;
    Some((Part::Offset { zulu: layout.starts_with('Z'), colons: form.contains(':'), fields }, 1 + form.len()))
}

fn fraction_part(layout: &str) -> Option<(Part, usize)> {
    let rest = layout.strip_prefix(['.', ','])?;
    let digit = rest.chars().next().filter(|digit| matches!(digit, '0' | '9'))?;
    let after = rest.trim_start_matches(digit);
    let digits = rest.len() - after.len();
    let part = Part::Fraction { separator: layout.chars().next()?, digits: digits.min(9), trimmed: digit == '9' };
    (!after.starts_with(|next: char| next.is_ascii_digit())).then_some((part, 1 + digits))
}

pub(crate) fn format(time: &Zoned, layout: &str) -> String {
    parts(layout).map(|part| format_part(time, part)).collect()
}

fn format_part(time: &Zoned, part: Part) -> String {
    let name = |name: &str, short| if short { name[..3].to_owned() } else { name.to_owned() };
    match part {
        Part::Literal(character) => character.to_string(),
        Part::Number(unit, padding) => {
            let (number, width) = (number(time, unit), unit.width());
            match padding {
                Padding::None => number.to_string(),
                Padding::Zeros => format!("{}{:0width$}", if number < 0 { "-" } else { "" }, number.abs()),
                Padding::Spaces => format!("{number:width$}"),
            }
        }
        Part::MonthName { short } => name(month_name(time.month()), short),
        Part::WeekdayName { short } => name(weekday_name(time.weekday().to_sunday_zero_offset()), short),
        Part::Meridiem { upper } => meridiems(upper)[usize::from(time.hour() >= 12)].to_owned(),
        Part::ZoneName => match time.time_zone().to_fixed_offset() {
            Ok(offset) if !offset.is_zero() => format_offset(offset.seconds(), false, 2),
            _ => time.time_zone().to_offset_info(time.timestamp()).abbreviation().to_owned(),
        },
        Part::Offset { zulu: true, .. } if time.offset().is_zero() => "Z".to_owned(),
        Part::Offset { colons, fields, .. } => format_offset(time.offset().seconds(), colons, fields),
        Part::Fraction { separator, digits, trimmed } => {
            let text = &format!("{separator}{:09}", time.subsec_nanosecond())[..=digits];
            if trimmed { text.trim_end_matches('0').trim_end_matches(separator) } else { text }.to_owned()
        }
    }
}

pub(super) fn meridiems(upper: bool) -> [&'static str; 2] {
    if upper { ["AM", "PM"] } else { ["am", "pm"] }
}

fn number(time: &Zoned, unit: Unit) -> i16 {
    match unit {
        Unit::Year => time.year(),
        Unit::ShortYear => time.year().max(0) % 100,
        Unit::Month => time.month().into(),
        Unit::Day => time.day().into(),
        Unit::DayOfYear => time.day_of_year(),
        Unit::Hour => time.hour().into(),
        Unit::Hour12 => ((time.hour() + 11) % 12 + 1).into(),
        Unit::Minute => time.minute().into(),
        Unit::Second => time.second().into(),
    }
}

fn format_offset(seconds: i32, colons: bool, fields: usize) -> String {
    let size = seconds.abs();
    let numbers = [size / 3600, size / 60 % 60, size % 60].map(|number| format!("{number:02}"));
    format!("{}{}", if seconds < 0 { '-' } else { '+' }, numbers[..fields].join(if colons { ":" } else { "" }))
}
