// SPDX-License-Identifier: LGPL-2.1-or-later

// Everything that tpool.d.ts declares exists. .ci/lint-js checks the manual against that file.

import Gio from 'gi://Gio';

import {Tp, assert, equal, readText, runTests, test} from './harness.js';

const declarations = readText(Gio.File.new_for_uri(import.meta.url)
    .resolve_relative_path('../../../introspection/gjs/tpool.d.ts').get_path());

test('the enumerations are those of the typelib, in order', () => {
    const enums = [...declarations.matchAll(/enum (\w+) \{([^}]*)\}/g)];

    assert(enums.length > 5);
    for (const [, name, body] of enums) {
        equal([...body.matchAll(/([A-Z_]+)(?: = (-?\d+))?/g)]
            .map(([, member, value], i) => [member, Number(value ?? i)]),
        Object.entries(Tp[name]).filter(([member]) => /^[A-Z_]+$/.test(member)));
    }
});

test('the methods and properties are there', () => {
    const pattern = /^ {8}(?:abstract )?(?:class (\w+)|interface (\w+)Properties) [^]*?^ {8}\}/gm;
    const missing = [];
    let nMembers = 0;

    for (const [body, className, propertiesOf] of declarations.matchAll(pattern)) {
        const name = className ?? propertiesOf;
        const type = Tp[name === 'Methods' ? 'TaskGroup' : name];

        for (const [, kind, member] of body.matchAll(/^ {12}(static |readonly )?'?(\w+)/gm)) {
            nMembers++;
            if (!(member in (kind === 'static ' ? type : type.prototype)))
                missing.push(`${name}.${member}`);
        }
    }

    assert(nMembers > 80);
    equal(missing, []);
});

await runTests();
