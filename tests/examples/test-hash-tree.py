#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Runs the hash-tree example, which is the first argument, beside find and sha256sum."""

import os
import pty
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest

PROGRAM = os.path.abspath(sys.argv.pop(1))
PATIENCE = 240
ODD_NAMES = [b'back\\slash', b'new\nline', b'return\r', b'\\n\n\\\r', b'latin-\xe9\xff', b' two  ',
             b'tab\t', b'-', b'--help', b'%s%n%20', b'*', b'~', b'.hidden', b'\x1b[2J', b'n' * 255,
             'žluťoučký 🐎'.encode()]

# Root reads everything, unless it gives up the capabilities for that.
DROP = '-dac_override,-dac_read_search'
UNPRIVILEGED = [] if os.geteuid() else ['setpriv', f'--bounding-set={DROP}', f'--inh-caps={DROP}']


def write(path, content=b'content'):
    path = os.fsencode(path)
    os.makedirs(os.path.dirname(path) or b'.', exist_ok=True)
    with open(path, 'wb') as file:
        file.write(content)


def write_huge(path):
    """A terabyte of holes: it takes no room, and no test lasts until its end."""
    write(path)
    os.truncate(path, 1 << 40)


def link_many(folder, count):
    """Hard links are much quicker to make than files."""
    for i in range(count):
        if i % 1000 == 0:
            write(original := f'{folder}/{i:0100}')
        else:
            os.link(original, f'{folder}/{i:0100}')


def run(*args, prefix=(), **options):
    options = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, **options}
    return subprocess.run([*prefix, PROGRAM, *args], timeout=PATIENCE, **options)


def lines(output):
    return sorted(output.split(b'\n'))


def reference(root, prefix=()):
    command = [*prefix, 'find', '-H', root, '-type', 'f', '-exec', 'sha256sum', '{}', '+']
    return subprocess.run(command, capture_output=True, timeout=PATIENCE).stdout


def open_files(process):
    folder = f'/proc/{process.pid}/fd'
    for name in os.listdir(folder):
        try:
            yield os.readlink(f'{folder}/{name}')
        except FileNotFoundError:
            pass


class HashTree(unittest.TestCase):
    def setUp(self):
        folder = tempfile.mkdtemp(prefix='hash-tree-')
        self.addCleanup(subprocess.run, ['rm', '-rf', folder], check=True)
        self.addCleanup(os.chdir, '/')
        os.chdir(folder)

    def start(self, *args, **options):
        options = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, **options}
        process = subprocess.Popen([PROGRAM, *args], **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def check(self, root, n_files, status=0, prefix=(), **options):
        result = run(root, prefix=prefix, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(lines(result.stdout), lines(reference(root, prefix)))
        self.assertEqual(result.stdout.count(b'\n'), n_files)
        return result

    def test_contents_and_counts(self):
        generator = random.Random(1)
        sizes = [0, 1, 65535, 65536, 65537, 3_000_000] + [100] * 994
        for i, size in enumerate(sizes):
            write(f'tree/{i % 7}/{i % 3}/{i}', generator.randbytes(size))
        result = self.check('tree', 1000)
        self.assertRegex(result.stderr, rb'\Ahash-tree: 1000 hashed; tasks: 1000 completed, '
                                        rb'0 rejected; workers: \d+\n\Z')

    def test_empty_folder(self):
        self.check('.', 0)

    def test_odd_names_in_any_locale(self):
        for name in ODD_NAMES:
            write(b'tree/files/' + name, name)
            write(b'tree/' + name + b'/file', name)
        for settings in [{'LC_ALL': 'C'}, {'LC_ALL': 'C.UTF-8'}, {'LC_ALL': 'xx_XX.missing'},
                         {'G_FILENAME_ENCODING': 'ISO-8859-2'}]:
            with self.subTest(settings):
                self.check('tree', 2 * len(ODD_NAMES), env={**os.environ, **settings})

    def test_spellings_of_the_folder(self):
        write('a/tree/sub/file')
        write(b'odd\n\xff\\/file')
        os.symlink('a/tree', 'link')
        for root in ['a/tree', 'a/tree/', 'a/tree//', './a//tree/.', os.path.abspath('a'), 'link',
                     'link/', 'link/..', 'link/../tree', 'a/tree/sub/file', b'odd\n\xff\\']:
            with self.subTest(root):
                self.check(root, 1)

    def test_folder_that_starts_with_a_dash(self):
        write('-h/file')
        expected = reference('./-h').replace(b'  ./', b'  ')
        self.assertIn(b'  -h/file\n', expected)
        self.assertEqual(run('-h').stdout, expected)
        self.assertEqual(run('--', '-h').stdout, expected)

    def test_default_is_the_current_folder(self):
        write('file')
        self.assertEqual(run(check=True).stdout, reference('.'))

    def test_only_regular_files(self):
        write('tree/file')
        write('outside/file')
        for name, target in [('to-file', 'file'), ('to-folder', '../outside'), ('loop', '.'),
                             ('dangling', 'nothing'), ('to-device', '/dev/zero')]:
            os.symlink(target, f'tree/{name}')
        os.mkfifo('tree/fifo')
        self.check('tree', 1)

    def test_devices(self):
        try:
            os.mknod('zero', 0o020600, os.stat('/dev/zero').st_rdev)
        except PermissionError:
            self.skipTest('making a device is not permitted')
        self.check('.', 0)

    def test_unreadable(self):
        for path in ['a', 'secret\x1b\n', 'shut/file', 'listable/file', 'z/file']:
            write(f'tree/{path}')
        for path, mode in [('secret\x1b\n', 0), ('shut', 0), ('listable', 0o400)]:
            os.chmod(f'tree/{path}', mode)
            self.addCleanup(os.chmod, os.path.abspath(f'tree/{path}'), 0o700)
        if reference('tree', UNPRIVILEGED).count(b'\n') in (0, 5):
            self.skipTest('privileges cannot be dropped')

        errors = self.check('tree', 2, status=1, prefix=UNPRIVILEGED).stderr
        self.assertCountEqual(re.findall(rb'^hash-tree: (\S+): .*Permission denied$', errors, re.M),
                              [b'tree/secret??', b'tree/shut', b'tree/listable/file'])
        self.assertNotIn(b'\x1b', errors)

    def test_bad_arguments(self):
        os.mkfifo('fifo')
        for args, status, message in [(['missing'], 1, b'missing: No such file or directory\n'),
                                      ([''], 1, b': No such file or directory\n'),
                                      (['fifo'], 1, b'fifo: Not a directory\n'),
                                      (['a', 'b'], 2, b'Usage: ')]:
            with self.subTest(args):
                result = run(*args)
                self.assertEqual((result.returncode, result.stdout), (status, b''))
                self.assertIn(message, result.stderr)
        self.assertIn(b'Usage: ', run('--help', check=True).stdout)

    def test_failed_write_stops_the_work(self):
        write('tree/file')
        link_many('many', 5000)
        for root in ['tree', 'many']:
            with self.subTest(root), open('/dev/full', 'wb') as full:
                result = run(root, stdout=full)
                self.assertEqual(result.returncode, 1)
                self.assertEqual(result.stderr.count(b'Cannot write: No space left'), 1)
                self.assertNotIn(b'5000 completed', result.stderr)

    def test_closed_output(self):
        write('file')
        result = run(preexec_fn=lambda: os.close(1))
        self.assertEqual(result.returncode, 1)
        self.assertIn(b'Cannot write', result.stderr)

    def test_progress_on_a_terminal(self):
        write_huge('huge')
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        process = self.start(stderr=device)
        os.close(device)

        shown = b''
        while b'0 hashed, 1 running, 0 queued\r' not in shown:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        while not shown.endswith(b'\n'):
            shown += os.read(terminal, 4096)

        self.assertIn(b'\r\x1b[Khash-tree: 0 hashed; ', shown)
        self.assertEqual(process.communicate(timeout=PATIENCE)[0], b'')

    def test_interrupt_inside_huge_files(self):
        # More than can run, so that some are still queued.
        for i in range(os.cpu_count() + 3):
            write_huge(f'huge-{i}')
        process = self.start()
        while not any('/huge-' in path for path in open_files(process)):
            self.assertIsNone(process.poll())
            time.sleep(0.005)

        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE)
        self.assertEqual((process.returncode, output), (130, b''))
        self.assertRegex(errors, rb'\Ahash-tree: 0 hashed; .*\n\Z')

    def test_interrupt_leaves_whole_lines(self):
        link_many('tree', 20000)
        process = self.start('tree', bufsize=0)

        # The pipe holds a small part of the output, so the program cannot end before the signal.
        output = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        output += process.communicate(timeout=PATIENCE)[0]

        self.assertEqual(process.returncode, 130)
        self.assertTrue(output.endswith(b'\n'))
        self.assertLess(set(lines(output)), set(lines(reference('tree'))))

    def test_deep_tree_with_few_descriptors(self):
        path = 'tree'
        for _ in range(1500):
            os.mkdir(path)
            write(f'{path}/a')
            write(f'{path}/side/b')
            path += '/d'
        limit = 64 + os.cpu_count()
        self.check('tree', 3000, prefix=['prlimit', f'--nofile={limit}'])

    def test_path_too_long_for_the_system(self):
        top = os.getcwd()
        write('file')
        for _ in range(20):
            os.mkdir('d' * 250)
            os.chdir('d' * 250)
        write('file')
        os.chdir(top)
        self.assertIn(b'File name too long', self.check('.', 1, status=1).stderr)

    def peak_memory(self, root, n_files):
        """In bytes, read while the full pipe keeps the program from printing its last lines."""
        process = self.start(root, pipesize=4096)
        for _ in range(n_files - 1000):
            process.stdout.readline()
        with open(f'/proc/{process.pid}/status') as status:
            peak = int(re.search(r'VmHWM:\s*(\d+) kB', status.read())[1]) * 1024
        self.assertEqual(process.stdout.read().count(b'\n'), 1000)
        self.assertEqual(process.wait(PATIENCE), 0)
        return peak

    @unittest.skipIf(os.environ.get('SANITIZED'), 'sanitizers hold on to freed memory')
    def test_memory_is_flat(self):
        link_many('small', 10_000)
        link_many('large', 100_000)
        growth = self.peak_memory('large', 100_000) - self.peak_memory('small', 10_000)

        # The names alone would take nine million.
        self.assertLess(growth, 3_000_000)


if __name__ == '__main__':
    unittest.main()
