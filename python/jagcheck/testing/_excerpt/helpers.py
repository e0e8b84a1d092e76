"""The fixed text that an excerpt may need, by the name that it defines."""

GAP = '''
def GAP(what):
    """Stands for a value that was not copied. If the script reaches it, put the value there."""

    def stop(*arguments, **keywords):
        import os, sys

        print(f"This script reached a gap, so it has shown nothing. Fill in {what}.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(2)

    def attribute(self, name):
        if name.startswith("_") and not name.startswith("__array"):
            raise AttributeError(name)
        stop()

    operators = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift"
    others = "call getitem setitem iter len contains bool int float index str bytes format fspath"
    others += " eq ne lt le gt ge neg pos abs invert enter exit next hash torch_function jax_array"
    names = [*others.split(), *operators.split(), *("r" + it for it in operators.split())]
    members = {f"__{name}__": stop for name in names}
    members["__getattr__"] = attribute
    # Compiled code that refuses it gives the name of its class.
    return type(f"GAP: fill in {what}", (), members)()
'''

INCOMPLETE = '''
def incomplete(entries, gap):
    """A dict that lacks some keys of the original. To look for one is to reach the gap."""

    class Incomplete(dict):
        __missing__ = gap

        def get(self, key, default=None):
            return self[key]

        def __contains__(self, key):
            return dict.__contains__(self, key) or gap()

    type(gap).__hash__ = object.__hash__
    return Incomplete({**entries, gap: gap})
'''

RESTORED = """
def restored(made, attributes, entries={}):
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    for key, value in entries.items():
        made[key] = value
    return made
"""

BESIDE = '''
def beside(path):
    """The path, from this script's folder."""
    import os

    return os.path.normpath(os.path.join(os.path.dirname(os.path.realpath(__file__)), path))
'''

BY_NAME = {"GAP": GAP, "incomplete": INCOMPLETE, "restored": RESTORED, "beside": BESIDE}
