// SPDX-License-Identifier: LGPL-2.1-or-later

import Gio from 'gi://Gio';
import Gtk from 'gi://Gtk?version=4.0';

import {PainterWindow} from './window.js';

/**
 * @param {string[]} argv - the command line
 * @returns {number} the exit status
 */
export function main(argv) {
    const application = new Gtk.Application({
        applicationId: 'org.example.Painter',
        flags: Gio.ApplicationFlags.HANDLES_OPEN | Gio.ApplicationFlags.NON_UNIQUE,
    });

    /** @param {?Gio.File} file - a picture, or none for the built-in one */
    const open = file => {
        const window = new PainterWindow({application});

        window.present();
        window.open(file);
    };

    application.connect('activate', () => open(null));
    application.connect('open', (_application, files) => files.forEach(open));

    return application.run(argv);
}
