#!/usr/bin/env -S gjs -m
// SPDX-License-Identifier: LGPL-2.1-or-later

// Turns a picture into an oil painting, in tiles, on every core, while its window stays smooth.
//
//   meson devenv -C _build examples/parallel-js/parallel-js [PICTURE]
//
// As in most GNOME applications, all the other modules are in a GResource. Start with window.js.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

const [launcher] = GLib.filename_from_uri(import.meta.url);

Gio.resources_register(Gio.Resource.load(`${launcher}.gresource`));

// Not a top-level await, during which gjs 1.74 keeps a core busy.
const loop = new GLib.MainLoop(null, false);
let status = 1;

import('resource:///org/example/Painter/main.js').then(({main}) => {
    GLib.idle_add(GLib.PRIORITY_DEFAULT, () => {
        status = main([launcher, ...System.programArgs]);
        loop.quit();

        return GLib.SOURCE_REMOVE;
    });
}, error => {
    logError(error);
    loop.quit();
});

loop.run();
System.exit(status);
