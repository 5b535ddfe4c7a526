<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/example/Painter">
    <file>landscape.js</file>
    <file>main.js</file>
    <file>oil-paint.js</file>
    <file>tile-view.js</file>
    <file>window.js</file>
    <file>window.ui</file>
  </gresource>
</gresources>
