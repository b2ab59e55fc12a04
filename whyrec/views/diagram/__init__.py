"""The live diagram of each network, as an element tree that assets/diagram.js renders."""
