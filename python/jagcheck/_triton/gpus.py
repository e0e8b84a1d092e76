"""The GPUs whose answers the simulator can give."""

from typing import NamedTuple


class Gpu(NamedTuple):
    name: str
    major: int
    minor: int
    processors: int
    """Its streaming multiprocessors. The other limits are those of one."""
    shared_kib: int
    threads: int
    programs: int
    memory_gib: int
    cache_mib: int

    @property
    def capability(self) -> int:
        return 10 * self.major + self.minor

    @property
    def shared_bytes_of_a_program(self) -> int:
        # CUDA keeps a kibibyte for itself.
        return (self.shared_kib - 1) << 10

    def resident_programs(self, warps: int) -> int:
        """The most that it holds at once. Registers and shared memory can only make that fewer."""
        return self.processors * max(1, min(self.programs, self.threads // (32 * warps)))


GPUS = {
    "H100": Gpu("NVIDIA H100 80GB HBM3", 9, 0, 132, 228, 2048, 32, 80, 50),
    "A100": Gpu("NVIDIA A100-SXM4-80GB", 8, 0, 108, 164, 2048, 32, 80, 40),
    "L4": Gpu("NVIDIA L4", 8, 9, 58, 100, 1536, 24, 24, 48),
}
USUAL_GPU = "H100"
