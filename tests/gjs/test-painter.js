// SPDX-License-Identifier: LGPL-2.1-or-later

// The window of examples/parallel-js, from its GResource, whose path is in PAINTER_RESOURCE.

import Gdk from 'gi://Gdk?version=4.0';
import GdkPixbuf from 'gi://GdkPixbuf';
import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Gtk from 'gi://Gtk?version=4.0';

import {Tp, assert, contains, equal, pollUntil, runTests, test} from './harness.js';
import {makeRandom} from './values.js';

Gio.resources_register(Gio.Resource.load(GLib.getenv('PAINTER_RESOURCE')));
Gtk.init();

const {PainterWindow} = await import('resource:///org/example/Painter/window.js');
const {paintRows} = await import('resource:///org/example/Painter/oil-paint.js');

// As wide as the window makes any picture, and high enough for two tiles and a part of one.
const [WIDTH, HEIGHT] = [1440, 70];
const random = makeRandom(1);
const pixels = Uint8Array.from({length: 4 * WIDTH * HEIGHT},
    (_, i) => i % 4 === 3 ? 255 : random(256));

function savePicture(directory) {
    GdkPixbuf.Pixbuf.new_from_bytes(pixels, GdkPixbuf.Colorspace.RGB, true, 8, WIDTH, HEIGHT,
        4 * WIDTH).savev(`${directory}/a b.png`, 'png', [], []);

    return Gio.File.new_for_path(`${directory}/a b.png`);
}

function assertPaintedWith(window, radius) {
    const expected = paintRows({width: WIDTH, height: HEIGHT, pixels}, 0, HEIGHT, radius);
    const shown = [...window._view.tiles.values()]
        .flatMap(texture => [...Gdk.pixbuf_get_from_texture(texture).get_pixels()]);

    equal(shown.length, expected.length);
    assert(shown.every((byte, i) => byte === expected[i]), 'the pixels differ');
}

test('the tiles make the picture of the latest brush, with no seams', async ({directory}) => {
    const window = new PainterWindow();

    window.present();
    window._brush.value = 2;
    await window.open(savePicture(directory));
    assertPaintedWith(window, 2);

    window._brush.set_value(16);
    window._brush.set_value(1);
    await pollUntil(() => window._status.label !== '');
    contains(window._status.label, '3 tiles');
    assertPaintedWith(window, 1);
    window.destroy();
});

test('a file that is no picture is reported', async ({write}) => {
    const window = new PainterWindow();

    await window.open(Gio.File.new_for_path(write('text', 'no picture')));
    assert(window._status.label !== '' && window._view.tiles.size === 0);
    window.destroy();
});

test('closing the window ends its work', async () => {
    const window = new PainterWindow();
    const executor = Tp.Executor.get_default();

    window.present();
    window._brush.value = 16;

    const opened = window.open(null);

    await pollUntil(() => window._view.tiles.size > 0);
    window.destroy();
    await opened;
    equal(window._status.label, '');
    await pollUntil(() => executor.activeCount === 0);
});

await runTests();
