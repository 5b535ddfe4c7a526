// SPDX-License-Identifier: LGPL-2.1-or-later

namespace Lines {
    /**
     * Counts the lines of a file, on a worker. Its value is their number.
     */
    public class CountTask : Tp.Task {
        public File file { get; construct; }

        public CountTask (File file) {
            Object (file: file);
        }

        public override void run (Tp.Future future) {
            try {
                future.return_int (count (future.get_cancellable ()));
            } catch (Error error) {
                future.return_error (error);
            }
        }

        int64 count (Cancellable cancellable) throws Error {
            var stream = file.read (cancellable);
            var buffer = new uint8[64 * 1024];
            int64 n_lines = 0;
            ssize_t n_read;

            while ((n_read = stream.read (buffer, cancellable)) > 0) {
                foreach (var byte in buffer[0:n_read]) {
                    if (byte == '\n')
                        n_lines++;
                }
            }

            return n_lines;
        }
    }
}
