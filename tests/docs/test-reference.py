#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-reference.py GIR BUILT_PAGES SOURCE_ROOT

Checks that every symbol is documented, that every page is built, and that every link leads
somewhere.
"""

import html
import re
import sys
import unittest
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

GIR, BUILT, ROOT = map(Path, sys.argv[1:4])
MANUAL = sorted((ROOT / 'introspection/docs').glob('*.md'))
CORE = '{http://www.gtk.org/introspection/core/1.0}'
GLIB = '{http://www.gtk.org/introspection/glib/1.0}'
SYMBOLS = {GLIB + 'signal'} | {CORE + tag for tag in (
    'bitfield', 'callback', 'class', 'constant', 'constructor', 'enumeration', 'function',
    'function-macro', 'member', 'method', 'property', 'record')}


def undocumented(parent, path):
    for node in parent:
        # These have no comment of their own: aliases, private structures and GLib's boilerplate.
        if (node.tag not in SYMBOLS or node.get('moved-to') or node.get('disguised')
                or node.get(GLIB + 'is-gtype-struct-for') or node.get('name') == 'quark'):
            continue
        name = f'{path}.{node.get("name")}'
        if node.find(CORE + 'doc') is None:
            yield name
        yield from undocumented(node, name)


def is_local(url):
    return not urlsplit(url).scheme


class Reference(unittest.TestCase):
    maxDiff = None

    def test_every_symbol_is_documented(self):
        namespace = ElementTree.parse(GIR).find(CORE + 'namespace')
        self.assertEqual(list(undocumented(namespace, 'Tp')), [])

    def test_every_class_has_an_example(self):
        namespace = ElementTree.parse(GIR).find(CORE + 'namespace')
        classes = [node for node in namespace if node.get(GLIB + 'type-name')
                   and node.tag in (CORE + 'class', CORE + 'record')
                   and '/bindings/' not in node.find(CORE + 'doc').get('filename')]
        self.assertTrue(classes)
        self.assertEqual([node.get('name') for node in classes
                          if not re.search('^```(c|js)$', node.findtext(CORE + 'doc'), re.M)], [])

    def test_every_page_is_built_and_in_the_readme(self):
        readme = (ROOT / 'README.md').read_text(encoding='utf-8')
        for page in MANUAL:
            with self.subTest(page.name):
                self.assertTrue(page.read_text(encoding='utf-8').startswith('Title: '))
                self.assertTrue((BUILT / page.with_suffix('.html').name).exists())
                self.assertTrue(f'({page.relative_to(ROOT)})' in readme)

    def test_links_of_the_readme(self):
        links = re.findall(r'\]\(([^)#]+)', (ROOT / 'README.md').read_text(encoding='utf-8'))
        self.assertEqual([url for url in filter(is_local, links) if not (ROOT / url).exists()], [])

    def test_links_of_the_built_pages(self):
        pages = {page.name: page.read_text(encoding='utf-8') for page in BUILT.glob('*.html')}
        manual = {page.with_suffix('.html').name for page in MANUAL}
        broken = set()
        for name, text in pages.items():
            for url in filter(is_local, re.findall(r'<(?:a|img) [^>]*(?:href|src)="(.*?)"', text)):
                parts = urlsplit(html.unescape(url))
                target = unquote(parts.path) or name
                if not (BUILT / target).exists():
                    broken.add((name, url))
                elif target in manual and parts.fragment:
                    if f'id="{parts.fragment}"' not in pages[target]:
                        broken.add((name, url))
        self.assertEqual(sorted(broken), [])


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
