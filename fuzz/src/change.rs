//! Changes that keep an input well-formed, which a fuzzer's own seldom do.

use std::ops::Range;

/// Puts `number` in place of one of the numbers of a text. In any other input it goes over an aligned
/// word of `width` bytes, other than the zeros that most of a binary file is. `place` chooses which.
pub fn put_number(input: &mut Vec<u8>, place: usize, number: u64, width: usize) {
    if input.contains(&0) {
        let mut used =
            Vec::from_iter(input.chunks_mut(width).filter(|it| it.iter().any(|&it| it != 0)));
        if let Some(at) = place.checked_rem(used.len()) {
            used[at].iter_mut().zip(number.to_le_bytes()).for_each(|(old, new)| *old = new);
        }
    } else {
        let numbers = numbers(input);
        if let Some(at) = place.checked_rem(numbers.len()) {
            input.splice(numbers[at].clone(), number.to_string().into_bytes());
        }
    }
}

fn numbers(text: &[u8]) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).filter_map(|run| {
        end += run.len();
        run[0].is_ascii_digit().then_some(end - run.len()..end)
    });
    runs.collect()
}
