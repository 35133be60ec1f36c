//! A cluster's files, and the account that may touch them.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt, lchown, symlink},
        net::UnixStream,
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use nix::unistd::{Pid, User, geteuid};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Error, cannot, programs::Programs, scratch::Scratch, server::Durability};

const SOCKET: &str = ".s.PGSQL.5432";

/// A socket's whole path must fit in 103 bytes on macOS, and 107 on Linux.
const LONGEST_SOCKET_FOLDER: usize = 100 - SOCKET.len();

/// Case folding and text search follow the character type, so it must know more than ASCII.
const CHARACTER_TYPE: &str = if cfg!(target_os = "linux") { "C.UTF-8" } else { "en_US.UTF-8" };

#[derive(Clone)]
pub(super) struct Cluster {
    folder: PathBuf,
    /// `folder/server`, or a link to it if that path does not suit a socket.
    server: PathBuf,
    _link_folder: Option<Arc<Scratch>>,
    account: Option<Account>,
}

/// Whom the server runs as when Baton is root, which Postgres refuses to be.
#[derive(Clone, Copy)]
pub(super) struct Account {
    uid: u32,
    gid: u32,
}

impl Cluster {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(folder).map_err(cannot("find", folder))?;
        let server = folder.join("server");
        DirBuilder::new().recursive(true).mode(0o700).create(&server).map_err(cannot("make", &server))?;
        let account = geteuid().is_root().then(|| Account::taking_over(&server)).transpose()?;

        // Postgres and its clients both read a comma as the end of a socket folder.
        if server.to_str().is_some_and(|path| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains(',')) {
            return Ok(Self { folder, server, _link_folder: None, account });
        }
        let link_folder = Scratch::within(Path::new("/tmp"))?;
        let link = link_folder.path().join("server");
        symlink(&server, &link).map_err(cannot("make", &link))?;
        Ok(Self { folder, server: link, _link_folder: Some(Arc::new(link_folder)), account })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn account(&self) -> Option<Account> {
        self.account
    }

    pub fn url(&self) -> String {
        let host = self.server.to_string_lossy();
        let host = utf8_percent_encode(&host, NON_ALPHANUMERIC);
        format!("postgres://baton@localhost:5432/postgres?host={host}&sslmode=disable")
    }

    /// The major version that made the cluster, if it exists yet.
    pub fn major_version(&self) -> Option<u32> {
        fs::read_to_string(self.server.join("data/PG_VERSION")).ok()?.trim().parse().ok()
    }

    pub fn pid_file(&self) -> PathBuf {
        self.server.join("data/postmaster.pid")
    }

    pub fn server_pid(&self) -> Option<Pid> {
        let pid = fs::read_to_string(self.pid_file()).ok()?.lines().next()?.parse().ok()?;
        (pid > 0).then(|| Pid::from_raw(pid))
    }

    /// The eighth line of the pid file is the server's own word on this, which `pg_ctl` also goes by.
    pub fn is_ready(&self) -> bool {
        fs::read_to_string(self.pid_file()).is_ok_and(|text| text.lines().nth(7).map(str::trim) == Some("ready"))
            && UnixStream::connect(self.server.join(SOCKET)).is_ok()
    }

    /// Only when no server is running: the pid that these files name may be another program's by now.
    pub fn remove_stale_files(&self) {
        let _ = fs::remove_file(self.pid_file());
        let _ = fs::remove_file(self.server.join(format!("{SOCKET}.lock")));
    }

    pub fn open_server_folder(&self) -> Result<File, Error> {
        File::open(&self.server).map_err(cannot("open", &self.server))
    }

    /// The server folder as a program started by [`Self::shell`] reaches it. Under root it goes through the open
    /// descriptor, because the server's account may not pass through the folders above, such as /root.
    pub fn server_folder_within_shell(&self) -> &Path {
        if self.account.is_some() { Path::new("/proc/self/fd/3") } else { &self.server }
    }

    /// A shell of the server's account, with `server_folder` open as descriptor 3 and all output on standard error.
    pub fn shell(&self, script: &str, server_folder: File) -> Command {
        let mut shell = command(Path::new("/bin/sh"), self.account);
        shell.arg("-c").arg(format!("exec 3<&1 >&2; {script}")).arg("baton-postgres").stdout(server_folder);
        shell
    }

    /// Makes the cluster beside its final place, so that one cut short is never taken for a whole one.
    pub fn initialise(&self, programs: &Programs, durability: Durability) -> Result<(), Error> {
        let (data, unfinished) = (self.server.join("data"), self.server.join("data.new"));
        if data.exists() {
            return Ok(());
        }
        let server_folder = self.open_server_folder()?;
        // The `initdb` of a Baton that was killed holds this lock until it ends.
        server_folder.lock().map_err(cannot("lock", &self.server))?;
        let _ = fs::remove_dir_all(&unfinished);

        let initdb = programs.path("initdb");
        let mut shell = self.shell(r#"exec "$@""#, server_folder);
        shell.arg(&initdb).arg("--pgdata").arg(self.server_folder_within_shell().join("data.new"));
        shell.args(["--username=baton", "--auth=trust", "--encoding=UTF8", "--locale=C", "--lc-ctype", CHARACTER_TYPE]);
        shell.args(match durability {
            Durability::Durable => &["--data-checksums"][..],
            Durability::Throwaway => &["--no-sync", "--wal-segsize=1"],
        });
        // Without a zone, `initdb` reads every zone file to guess the machine's.
        let output = shell.env("TZ", "UTC").stderr(Stdio::piped()).output().map_err(cannot("run", &initdb))?;
        if !output.status.success() {
            return Err(Error::Failed { program: "initdb", output: String::from_utf8_lossy(&output.stderr).into() });
        }
        fs::rename(&unfinished, &data).map_err(cannot("make", &data))?;
        self.open_server_folder()?.sync_all().map_err(cannot("save", &data))
    }
}

/// A Postgres program that sees none of Baton's secrets, and that Ctrl-C does not stop before Baton has drained.
pub(super) fn command(program: &Path, account: Option<Account>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir("/").stdin(Stdio::null()).process_group(0);
    command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
    if let Some(Account { uid, gid }) = account {
        command.uid(uid).gid(gid);
    }
    command
}

impl Account {
    /// The folder's owner. A folder that is root's, being new or a copy, is first given to an unprivileged account.
    fn taking_over(folder: &Path) -> Result<Self, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::Root("only on Linux does Baton run it as another user"));
        }
        let owner = fs::metadata(folder).map_err(cannot("read", folder))?;
        if owner.uid() != 0 {
            return Ok(Self { uid: owner.uid(), gid: owner.gid() });
        }
        let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let user = user.ok_or(Error::Root("there is no account `postgres` or `nobody` to run it as"))?;
        let account = Self { uid: user.uid.as_raw(), gid: user.gid.as_raw() };
        account.give(folder).map_err(cannot("change the owner of", folder))?;
        Ok(account)
    }

    fn give(self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| self.give(&entry?.path()))?;
        }
        lchown(path, Some(self.uid), Some(self.gid))
    }
}
