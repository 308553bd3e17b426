<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-agent-graph+json">
    <comment>Agent graph</comment>
    <sub-class-of type="application/json"/>
    <icon name="agent-graph-studio"/>
    <glob pattern="*.graph.json" weight="80"/>
  </mime-type>
</mime-info>
