//! Models, tools and HTTP: single calls first, then the nodes that make them.

mod calls;
