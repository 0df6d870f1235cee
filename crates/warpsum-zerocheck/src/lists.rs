use std::ops::Range;

use warpsum_device::{Buffer, Plain, Span, Stream};

use crate::Result;

/// Lists, one for each trace, in one buffer.
pub(crate) struct Lists<T> {
    items: Buffer<T>,
    ranges: Vec<Range<usize>>,
}

impl<T: Plain> Lists<T> {
    pub(crate) fn upload<L: IntoIterator<Item = T>>(
        stream: &Stream,
        lists: impl IntoIterator<Item = L>,
    ) -> Result<Self> {
        let (mut items, mut ranges) = (Vec::new(), Vec::new());
        for list in lists {
            let start = items.len();
            items.extend(list);
            ranges.push(start..items.len());
        }
        Ok(Self { items: stream.upload(&items)?, ranges })
    }

    pub(crate) fn of(&self, trace: usize) -> Span<'_, T> {
        self.items.span().slice(self.ranges[trace].clone())
    }
}
