// Sliding windows.
#pragma once

#include "gather.cuh"

struct FrameArgs {
    Region signal, out;
    Fill fill;
    Divisor window_bytes, windows_per_series;
    u64 series_bytes, step_bytes;
};

KERNEL(frame, FrameArgs) {
    for_each_item(vector_count(args.out), [&](u64 vector) {
        gather(args.signal, args.out, vector, args.fill.at(vector), [&](u64 offset) {
            auto [row, column] = args.window_bytes.divide(offset);
            auto [series, window] = args.windows_per_series.divide(row);
            u64 start = window * args.step_bytes, length = args.window_bytes.value;
            u64 kept = lesser(length, args.series_bytes - start);
            return rest_of_row(series * args.series_bytes + start, kept, length, column);
        });
    });
}
