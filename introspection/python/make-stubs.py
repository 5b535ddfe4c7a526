# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: make-stubs.py TEMPLATE GIR OUTPUT

Completes the type stubs of the override with the C API, as PyGObject presents it.
"""

import keyword
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

PLACEHOLDER = re.compile(r"^( *)@([\w.]+)@\n", re.MULTILINE)

OPTIONS = """\
on_error: Callable[[BaseException], object] | None = ...,
on_progress: Callable[[float, str | None], object] | None = ...,
name: str | None = ..., priority: Priority | None = ..., group: TaskGroup | None = ...,
key: str | None = ..., cancellable: Gio.Cancellable | None = ..., delay: _Seconds | None = ...,
timeout: _Seconds | None = ..., context: _Context | None = ...,"""

BASIC_TYPES = {
    "none": "None", "gboolean": "bool", "gdouble": "float", "gfloat": "float", "utf8": "str",
    "filename": "str", "gpointer": "Any", "GType": "Any", "GObject.Value": "Any",
    "GLib.Quark": "int", "GLib.TimeSpan": "int", "Gio.AsyncReadyCallback": "Callable[..., object]",
}


def is_public(node: Element) -> bool:
    return (node.get("introspectable") != "0" and "shadowed-by" not in node.attrib
            and "moved-to" not in node.attrib and "is-gtype-struct-for" not in node.attrib
            and not re.search("python|^js", node.attrib["name"].lower()))


def get_name(node: Element) -> str:
    name = node.get("shadows", node.attrib["name"]).replace("-", "_")
    return name + "_" * keyword.iskeyword(name)


class Api:
    def __init__(self, gir: str) -> None:
        root = ElementTree.parse(gir).getroot()
        for node in root.iter():
            node.tag = node.tag.rpartition("}")[2]
            node.attrib = {name.rpartition("}")[2]: value for name, value in reversed(node.items())}
        self.nodes = {node.attrib["name"]: node for node in root.findall("namespace/*[@name]")
                      if is_public(node)}

    def get_type(self, holder: Element, is_input: bool = False) -> str:
        """The type of a parameter, a return value, a property or an array's items."""
        node = next(child for child in holder if child.tag in ("type", "array"))
        name = node.get("name", "")

        if node.tag == "array":
            result = f"{'Iterable' if is_input else 'list'}[{self.get_type(node)}]"
        elif is_input and name in ("GLib.TimeSpan", "gint64") and self.is_time(holder):
            result = "_Microseconds"
        elif name in self.nodes and self.nodes[name].tag == "callback":
            result = "Callable[..., object]"
        else:
            result = "int" if re.fullmatch(r"gu?(int\d*|long)|gs?size", name) else name
            result = BASIC_TYPES.get(name, result)
        return f"{result} | None" if holder.get("nullable") and result != "Any" else result

    @staticmethod
    def is_time(holder: Element) -> bool:
        return holder.tag == "property" or holder.find("type[@name='GLib.TimeSpan']") is not None

    def describe_function(self, node: Element, prefix: str = "") -> str:
        parameters = node.findall("parameters/parameter")
        references = [(holder, name) for holder in node.iter() for name in ("length", "destroy")]
        hidden = {int(holder.attrib[name]) for holder, name in references if name in holder.attrib}
        data = {int(holder.get("closure", -1)) for holder in parameters}
        shown = [(i, holder) for i, holder in enumerate(parameters) if i not in hidden]

        # Parameters can be left out from the end: those that may be None, and timeouts.
        inputs: list[str] = []
        is_optional = True
        for i, holder in reversed(shown):
            name = get_name(holder)
            if i in data and not inputs:
                inputs.append(f"*{name}: Any")
            elif holder.get("direction") != "out":
                is_optional &= "nullable" in holder.attrib or name in ("timeout", "grace")
                is_optional &= not node.attrib["name"].startswith("set_")
                inputs.insert(0, f"{name}: {self.get_type(holder, True)}{' = ...' * is_optional}")
        if node.tag in ("method", "virtual-method"):
            inputs.insert(0, "self")

        outputs = [self.get_type(holder) for holder in node.findall("return-value")]
        outputs = [output for output in outputs if output != "None"]
        outputs += [self.get_type(holder) for _, holder in shown
                    if holder.get("direction") == "out"]
        output = f"tuple[{', '.join(outputs)}]" if len(outputs) > 1 else (outputs + ["None"])[0]
        if node.attrib["name"].endswith("_async") or (prefix and output == "None"):
            output = "Any"  # It can be awaited, or a subclass may return a value.
        return f"def {prefix}{get_name(node)}({', '.join(inputs)}) -> {output}: ..."

    def describe_keywords(self, cls: Element, known: str = "") -> Iterator[str]:
        for node in cls.findall("property[@writable]"):
            if not re.search(rf"\b{get_name(node)}:", known):
                yield f"{get_name(node)}: {self.get_type(node, True)} = ...,"
        if cls.get("parent") in self.nodes:
            yield from self.describe_keywords(self.nodes[cls.attrib["parent"]], known)

    def describe_members(self, cls: Element, known: str = "") -> Iterator[str]:
        if cls.findall("property"):
            yield "props: Any"
        if cls.tag == "class" and "def __init__(" not in known:
            keywords = " ".join(self.describe_keywords(cls))
            yield f"def __init__(self, {'*, ' * bool(keywords)}{keywords} **more: Any) -> None: ..."

        for node in cls:
            if node.tag == "member":
                yield f"{node.attrib['name'].upper()} = {node.attrib['value']}"
            elif node.tag not in ("constructor", "function", "method", "virtual-method"):
                continue
            elif is_public(node) and f"def {get_name(node)}(" not in known:
                if node.tag in ("constructor", "function"):
                    yield "@staticmethod"
                # A subclass's constructor need not be like that of its parent.
                yield (self.describe_function(node, "do_" * (node.tag == "virtual-method"))
                       + "  # type: ignore" * (node.tag == "constructor"))

    def describe_rest(self, template: str) -> Iterator[str]:
        for name, node in self.nodes.items():
            if re.search(rf"^class {name}\b", template, re.MULTILINE):
                continue
            if node.tag == "function":
                yield self.describe_function(node)
            elif node.tag == "constant":
                yield f"{name}: {self.get_type(node)}"
            elif node.tag in ("class", "record", "enumeration"):
                base = node.get("parent", "IntEnum" if node.tag == "enumeration" else "object")
                yield f"\nclass {name}({base}):  # type: ignore"
                yield from (f"    {line}" for line in [*self.describe_members(node)] or ["..."])


def complete(template: str, api: Api) -> str:
    def fill(match: re.Match[str]) -> str:
        indent, name = match.groups()
        known = template[template.rfind("\nclass ", 0, match.start()):match.start()]
        known += "def submit(" * ("_Submitter" in known)
        if name == "options":
            lines = iter([OPTIONS])
        elif name == "rest":
            lines = api.describe_rest(template)
        elif name.endswith(".keywords"):
            lines = api.describe_keywords(api.nodes[name.partition(".")[0]], known)
        else:
            lines = api.describe_members(api.nodes[name], known)
        return textwrap.indent("\n".join(lines), indent) + "\n"

    return PLACEHOLDER.sub(fill, template)


if __name__ == "__main__":
    template_path, gir_path, output_path = sys.argv[1:]
    Path(output_path).write_text(complete(Path(template_path).read_text(), Api(gir_path)))
