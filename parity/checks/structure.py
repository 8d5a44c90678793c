"""A mirror's files, classes and signatures are read from its source, so no framework is needed."""

import ast
from pathlib import Path

# These compute nothing of their own. Every case goes through them, or tests/ does.
PLUMBING = {
    *("backend", "runtime", "devices", "precision", "ranks", "step"),
    *("export.export", "export.load_exported", "optimizers.Optimizer", "resnet.ResNetBase"),
}
FOLDERS = ("networks", "objectives")  # a subject need not name these


def outline(mirror: Path) -> dict[str, str]:
    """Return each file, class, function and method, with its bases or its
    parameters and defaults.
    """
    found = {}
    for path in sorted(mirror.rglob("*.py")):
        file = ".".join(path.relative_to(mirror).with_suffix("").parts)
        found[file] = "file"
        classes: dict[str, dict[str, str]] = {}
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.FunctionDef):
                found[f"{file}.{node.name}"] = _signature(node)
            elif isinstance(node, ast.ClassDef):
                bases = [name for name in map(ast.unparse, node.bases) if name in classes]
                methods = {name: x for base in bases for name, x in classes[base].items()}
                for member in node.body:
                    if isinstance(member, ast.FunctionDef):
                        name = "forward" if member.name == "construct" else member.name
                        methods[name] = _signature(member)
                classes[node.name] = methods
                found[f"{file}.{node.name}"] = f"class({', '.join(bases)})"
                found |= {f"{file}.{node.name}.{name}": x for name, x in methods.items()}
    return found


def differences(first: Path, second: Path) -> list[str]:
    one, other = outline(first), outline(second)
    return [
        f"{name}: {one.get(name, 'absent')} in {first.name}, "
        f"{other.get(name, 'absent')} in {second.name}"
        for name in one | other
        if one.get(name) != other.get(name)
    ]


def without_a_case(mirror: Path, subjects: set[str]) -> list[str]:
    found, known = outline(mirror), subjects | PLUMBING
    known |= {f"{folder}.{name}" for folder in FOLDERS for name in known}
    return [
        name
        for name in found
        if found.get(file := name.rpartition(".")[0]) == "file"
        and found[name] != "file"
        and not {name, file} & known
    ]


def _signature(function: ast.FunctionDef) -> str:
    """Return a function's parameters without their types, which are each framework's own."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(function.args)})"
