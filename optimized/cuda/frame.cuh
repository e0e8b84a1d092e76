// Sliding windows.
#pragma once

#include "gather.cuh"

struct FrameArgs {
    Region signal, out;
    Fill fill;
    Divisor window_bytes, windows_per_series;
    u64 series_bytes, step_bytes;
};

SIZED_KERNEL(frame, FrameArgs) {
    Size length = args.window_bytes.value, series_bytes = args.series_bytes, step_bytes = args.step_bytes;
    for_each_item(vector_count<Size>(args.out), [&](Size vector) {
        gather(args.signal, args.out, vector, args.fill.at(vector), [&](Size offset) {
            auto [row, column] = args.window_bytes.divide(offset);
            auto [series, window] = args.windows_per_series.divide(row);
            Size start = window * step_bytes;
            return rest_of_row(series * series_bytes + start, lesser(length, series_bytes - start), length, column);
        });
    });
}
