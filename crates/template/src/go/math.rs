//! Where Go's `math` rounds in its own way.

/// `math.Pow` squares and multiplies, so `0.1 ** -3` is not what C gives. The last digits show in a parameter.
pub(crate) fn pow(base: f64, exponent: f64) -> f64 {
    let (mut whole, mut fraction) = (exponent.abs() as u64, exponent.abs().fract());
    if fraction > 0.5 {
        (whole, fraction) = (whole + 1, fraction - 1.0);
    }
    let mut product = if fraction == 0.0 { 1.0 } else { (fraction * base.ln()).exp() };
    let mut square = base;
    while whole != 0 {
        if whole & 1 == 1 {
            product *= square;
        }
        (square, whole) = (square * square, whole >> 1);
    }
    match product {
        _ if exponent.abs() == 0.5 && base > 0.0 => base.sqrt().powi(exponent.signum() as i32),
        // At zero, infinity and the ends of the range, the two agree.
        _ if !product.is_normal() || exponent.abs() > 1e18 => base.powf(exponent),
        _ if exponent < 0.0 => 1.0 / product,
        _ => product,
    }
}
