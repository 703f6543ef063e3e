"""The server side of the page framework: state, actions and dispatch. `static/remote.js` is the client side."""
